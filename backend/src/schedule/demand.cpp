// Works out, from the sinks back, which stages are needed and which parts of them.
#include "schedule/schedule.hpp"

#include <numeric>
#include <optional>
#include <ranges>

namespace weft::detail {
namespace {

using limit_list = std::pmr::vector<limit>;

/// What is left of a limit whose axis cannot be followed.
limit only_empty_samples(const limit& end) {
  return {.lengths = end.lengths, .batch_axis = end.batch_axis, .axis = whole_sample};
}

/// `end`, with positions then rounded up to a multiple of `divisor` and scaled to `multiplier`.
limit rescaled(limit end, index_t divisor, index_t multiplier) {
  if (end.multiplier % divisor == 0) {
    end.multiplier = end.multiplier / divisor * multiplier;
  } else if (divisor % end.multiplier == 0) {
    end.divisor *= divisor / end.multiplier;
    end.multiplier = multiplier;
  } else {
    return only_empty_samples(end);
  }
  return end;
}

/// A loop with a granule takes only whole ones.
limit in_granules(const limit& end, const stage& owner) {
  const index_t granule = end.axis == whole_sample ? 1 : owner.granule[end.axis];
  return rescaled(end, granule, granule);
}

bool is_one_to_one(const axis_map& map) { return map.step == 1 && map.divisor == 1; }

/// A limit on a stage's domain, as one on the value that it reads.
std::optional<limit> to_value(limit end, const port& input) {
  if (end.batch_axis >= 0) {
    if (!input.splits(end.batch_axis) || !is_one_to_one(input.map[end.batch_axis])) return {};
    end.batch_axis = input.map[end.batch_axis].axis;
  }
  if (!input.splits(end.axis)) return only_empty_samples(end);
  const axis_map& map = input.map[end.axis];
  end.axis = map.axis;
  return rescaled(end, map.divisor, map.step);
}

/// A limit on a value, as one on the domain of the stage that writes it.
std::optional<limit> to_domain(limit end, const port& output) {
  const auto source_of = [&](int value_axis) {
    for (int axis = 0; axis < output.map.rank(); ++axis) {
      if (output.splits(axis) && output.map[axis].axis == value_axis) return axis;
    }
    return -1;
  };
  if (end.batch_axis >= 0) {
    end.batch_axis = source_of(end.batch_axis);
    if (end.batch_axis < 0 || !is_one_to_one(output.map[end.batch_axis])) return std::nullopt;
  }
  end.axis = source_of(end.axis);
  if (end.axis < 0) return only_empty_samples(end);
  return rescaled(end, output.map[end.axis].step, output.map[end.axis].divisor);
}

/// A limit that leaves in everything that `a` or `b` does, if they follow the same lengths.
std::optional<limit> covering(limit a, const limit& b) {
  if (a.lengths != b.lengths || a.batch_axis != b.batch_axis) return std::nullopt;
  if (a.axis != b.axis || a.multiplier * b.divisor != b.multiplier * a.divisor) {
    return only_empty_samples(a);
  }
  const index_t divisor = std::lcm(a.divisor, b.divisor);
  a.multiplier *= divisor / a.divisor;
  a.divisor = divisor;
  return a;
}

/// Keeps the list free of limits that others imply.
void add_limit(limit_list& ends, const limit& added) {
  const auto implies_added = [&](const limit& known) {
    return known == added || only_empty_samples(known) == added;
  };
  if (std::ranges::any_of(ends, implies_added)) return;
  std::erase(ends, only_empty_samples(added));
  ends.push_back(added);
}

/// The limits past which `reader` leaves `input` unread.
limit_list unread_past(const stage& reader, const port& input, std::pmr::memory_resource* arena) {
  limit_list ends(arena);
  for (const limit_list* source : {&reader.demands, &reader.paddings}) {
    for (const limit& end : *source) {
      const std::optional<limit> moved = to_value(end, input);
      if (moved) add_limit(ends, *moved);
    }
  }
  return ends;
}

limit_list shared_limits(const limit_list& these, const limit_list& those) {
  limit_list shared(these.get_allocator());
  for (const limit& a : these) {
    for (const limit& b : those) {
      const std::optional<limit> both = covering(a, b);
      if (both) add_limit(shared, *both);
    }
  }
  return shared;
}

}  // namespace

void find_needed_stages(graph& stages) {
  const auto is_dropped = [](const stage* each) { return each->id < 0; };
  for (stage* each : stages.stages | std::views::reverse) {
    value& result = stages[each->output.value];
    std::erase_if(result.readers, is_dropped);
    if (result.readers.empty() && result.where != place::destination) each->id = -1;
    each->early = each->kind == role::check || std::ranges::any_of(result.readers, &stage::early);
  }
  if (std::erase_if(stages.stages, is_dropped) == 0) return;
  for (value* each : stages.values) std::erase_if(each->readers, is_dropped);
  stages.renumber();
}

void propagate_demands(graph& stages) {
  for (stage* producer : stages.stages | std::views::reverse) {
    if (producer->early) continue;  // It runs before the lengths are known.
    std::optional<limit_list> ends;
    for (const stage* reader : stages[producer->output.value].readers) {
      for (const port& input : reader->inputs) {
        if (input.value != producer->output.value) continue;
        limit_list unread = unread_past(*reader, input, stages.arena);
        ends = ends ? shared_limits(*ends, unread) : std::move(unread);
      }
    }
    if (!ends) continue;
    for (const limit& end : *ends) {
      std::optional<limit> moved = to_domain(end, producer->output);
      if (moved && producer->kind == role::elementwise) moved = in_granules(*moved, *producer);
      // Runs of samples start anywhere, which an axis with a granule cannot allow.
      if (moved && (moved->batch_axis < 0 || producer->granule[moved->batch_axis] == 1)) {
        add_limit(producer->demands, *moved);
      }
    }
  }
}

}  // namespace weft::detail
