// Works out, from the sinks back, which stages the checks need, and which parts of the others
// anything reads.
#include "ir/limits.hpp"
#include "schedule/steps.hpp"

#include <map>
#include <optional>
#include <ranges>

namespace weft::detail {
namespace {

using limit_list = std::pmr::vector<limit>;

/// What is left of a limit whose axis cannot be followed.
limit only_empty_samples(const limit& end) {
  return {.lengths = end.lengths,
          .batch_axis = end.batch_axis,
          .axis = whole_sample,
          .rising_run = end.rising_run};
}

limit rescaled(const limit& end, const stretch& by) {
  return stretched(end, by).value_or(only_empty_samples(end));
}

bool is_one_to_one(const axis_map& map) { return map.step == 1 && map.divisor == 1; }

/// A limit on a stage's domain, as one on the value that it reads.
std::optional<limit> to_value(limit end, const port& input) {
  if (end.batch_axis >= 0) {
    if (!input.splits(end.batch_axis) || !is_one_to_one(input.map[end.batch_axis])) return {};
    end.batch_axis = input.map[end.batch_axis].axis;
  }
  if (!input.splits(end.axis) && !input.slides(end.axis)) return only_empty_samples(end);
  const int axis = std::exchange(end.axis, input.map[end.axis].axis);
  return rescaled(end, input.slides(axis)
                           ? stretch{1, input.halos[axis].stride, input.halos[axis].after}
                           : stretch{input.map[axis].divisor, input.map[axis].step});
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
  return rescaled(end, {output.map[end.axis].step, output.map[end.axis].divisor});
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
limit_list unread_past(const schedule& plan, const stage& reader, const port& input) {
  limit_list ends(plan.of->arena());
  for (const limit_list* source : {&plan[reader].demands, &reader.paddings}) {
    for (const limit& end : *source) {
      const std::optional<limit> moved = to_value(end, input);
      if (moved) add_limit(ends, *moved);
    }
  }
  return ends;
}

/// Narrows `common` to the limits that `more` shares. If it is unset, it becomes `more`.
void keep_shared(std::optional<limit_list>& common, limit_list more) {
  if (!common) return void(common = std::move(more));
  limit_list shared(more.get_allocator());
  for (const limit& a : *common) {
    for (const limit& b : more) {
      if (only_empty_samples(a) == only_empty_samples(b))
        add_limit(shared, covering(a, b).value_or(only_empty_samples(a)));
    }
  }
  common = std::move(shared);
}

/// The limits on the domain of `producer` past which no reader needs `output`, which has some.
limit_list demands_on(const schedule& plan, const stage& producer, const port& output) {
  std::optional<limit_list> unread;
  for (const stage* reader : (*plan.of)[output.value].readers) {
    for (const port& input : reader->inputs) {
      if (input.value == output.value) keep_shared(unread, unread_past(plan, *reader, input));
    }
  }
  limit_list ends(plan.of->arena());
  for (const limit& end : *unread) {
    const std::optional<limit> moved = to_domain(end, output);
    // Runs of samples start anywhere, which an axis with a granule cannot allow.
    if (moved && (moved->batch_axis < 0 || producer.wishes.granule[moved->batch_axis] == 1)) {
      add_limit(ends, *moved);
    }
  }
  return ends;
}

/// Drops the demands of lengths whose samples are many, and too small to be worth a task each.
void drop_petty_demands(schedule& plan) {
  constexpr index_t many_samples = 64;
  constexpr double cycles_worth_a_task = 300;
  std::pmr::map<value_id, double> gains(plan.of->arena());
  for (const stage* each : plan.of->stages) {
    for (const limit& end : plan[*each].demands) {
      const index_t samples = (*plan.of)[end.lengths].memory.shape[0];
      if (samples >= many_samples)
        gains[end.lengths] += each->cycles() - cycles_worth_a_task * static_cast<double>(samples);
    }
  }
  if (gains.empty()) return;
  for (stage_slot& each : plan.stages)
    std::erase_if(each.demands, [&](const limit& end) { return gains[end.lengths] < 0; });
}

}  // namespace

schedule find_early_stages(schedule plan, const options&) {
  for (const stage* each : plan.of->stages | std::views::reverse) {
    if (each->kind == role::check) plan[*each].early = true;
    if (!plan[*each].early) continue;
    for (const port& input : each->inputs) {
      if (const stage* producer = (*plan.of)[input.value].producer) plan[*producer].early = true;
    }
  }
  return plan;
}

schedule propagate_demands(schedule plan, const options& settings) {
  if (!settings.fuse) return plan;
  for (const stage* producer : plan.of->stages | std::views::reverse) {
    if (plan[*producer].early) continue;  // It runs before the lengths are known.
    std::optional<limit_list> ends;
    for (const port& output : producer->outputs) {
      if (!(*plan.of)[output.value].readers.empty())
        keep_shared(ends, demands_on(plan, *producer, output));
    }
    if (ends) plan[*producer].demands = std::move(*ends);
  }
  drop_petty_demands(plan);
  return plan;
}

}  // namespace weft::detail
