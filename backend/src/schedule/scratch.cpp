// Lays out a plan's one block of scratch.
#include "schedule/steps.hpp"

#include <limits>

namespace weft::detail {
namespace {

constexpr index_t cache_line = 64;

// Smaller buffers can come in thousands, and are not worth the search for a gap.
constexpr index_t least_reused_bytes = 1024;

/// Returns `total`, and moves it past `bytes` more.
index_t reserve(index_t& total, index_t bytes) {
  return std::exchange(total, total + round_up(bytes, cache_line));
}

/// When the memory of a value is in use: passes for a buffer, and stages for a tile.
struct lifetime {
  value_id id;
  index_t bytes;
  int first;
  int last;
};

/// Gives each value, in the order in which they start, the first gap from `start` on that is free
/// throughout its lifetime. Returns the end.
index_t fit(schedule& plan, std::span<const lifetime> lifetimes, index_t start) {
  for (const lifetime& next : lifetimes) {
    if (next.bytes < least_reused_bytes) plan[next.id].offset = reserve(start, next.bytes);
  }
  const auto offset_of = [&](const lifetime& each) { return plan[each.id].offset; };
  const auto end_of = [&](const lifetime& each) {
    return round_up(offset_of(each) + each.bytes, cache_line);
  };
  index_t end = start;
  std::pmr::vector<lifetime> placed(plan.of->arena());  // In the order of their offsets
  for (const lifetime& next : lifetimes) {
    if (next.bytes < least_reused_bytes) continue;
    index_t& offset = plan[next.id].offset = start;
    std::erase_if(placed, [&](const lifetime& other) { return other.last < next.first; });
    for (const lifetime& other : placed) {
      if (end_of(next) <= offset_of(other)) break;
      offset = std::max(offset, end_of(other));
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), next);
    end = std::max(end, end_of(next));
  }
  return end;
}

std::pmr::vector<lifetime> lifetimes_of(const schedule& plan, bool early) {
  const graph& scheduled = *plan.of;
  std::pmr::vector<lifetime> lifetimes(scheduled.arena());
  std::pmr::vector<int> position(scheduled.values.size(), -1, scheduled.arena());
  for (const stage* each : scheduled.stages) {
    for (const port& output : each->outputs) {
      const value_id home = plan.home_of(output.value);
      if (plan[*each].early != early || plan[home].where != place::buffer) continue;
      int& at = position[static_cast<std::size_t>(home)];
      if (at < 0) {
        at = static_cast<int>(lifetimes.size());
        lifetimes.push_back({home, scheduled[home].bytes(), plan[*each].pass, plan[*each].pass});
      }
      lifetime& held = lifetimes[static_cast<std::size_t>(at)];
      // Any stage may consult lengths, port or no port, and the next run compares its own with
      // them.
      if (each->kind == role::check) held = {home, held.bytes, 0, std::numeric_limits<int>::max()};
      for (const stage* reader : scheduled[output.value].readers) {
        held.last = std::max(held.last, plan[*reader].pass);
      }
    }
  }
  std::ranges::sort(lifetimes, {},
                    [](const lifetime& each) { return std::pair(each.first, each.id); });
  return lifetimes;
}

/// Lays out, from `start` on, what the early stages or the others write. Returns the end.
index_t lay_out_shared(schedule& plan, bool early, index_t start) {
  const graph& scheduled = *plan.of;
  for (const stage* each : scheduled.stages) {
    if (plan[*each].early == early) plan[*each].packed_offset = reserve(start, each->needs.packed);
  }
  const std::pmr::vector<lifetime> lifetimes = lifetimes_of(plan, early);
  for (const lifetime& next : lifetimes) {
    const value& buffer = scheduled[next.id];
    plan[next.id].strides = dense_strides(buffer.memory.shape, buffer.element_bytes);
  }
  return fit(plan, lifetimes, start);
}

/// The strides of a tile. A loop whose rows would be short writes them along a long axis instead,
/// if it reads an input along that one and only statistics read its result.
dims tile_strides(const schedule& plan, const stage& writer, const port& output, dims shape) {
  constexpr index_t long_row = 16;
  const graph& scheduled = *plan.of;
  const auto is_statistic = [](const stage* reader) { return reader->kind == role::statistic; };
  const auto is_borrower = [&](const port& input) {
    return plan.home_of(input.value) == output.value;
  };
  if (writer.kind == role::elementwise && shape.rank() > 1 && shape.back() < long_row &&
      scheduled.is_identity(writer, output) &&
      std::ranges::all_of(scheduled[output.value].readers, is_statistic) &&
      std::ranges::none_of(writer.inputs, is_borrower)) {
    for (const port& input : writer.inputs) {
      const dims read = plan.strides_of(input);
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (read[axis] != input.element_bytes || shape[axis] < long_row) continue;
        shape.push_back(shape.erase(axis));
        dims strides = dense_strides(shape, output.element_bytes);
        strides.insert(axis, strides.erase(strides.rank() - 1));
        return strides;
      }
    }
  }
  return dense_strides(shape, output.element_bytes);
}

/// Returns the bytes that one thread needs for the pass.
index_t lay_out_thread(schedule& plan, pass& laid) {
  const graph& scheduled = *plan.of;
  index_t bytes = 0;
  index_t workspace = 0;
  std::pmr::vector<lifetime> tiles(scheduled.arena());
  for (const stage* each : laid.stages) {
    workspace = std::max(workspace, each->needs.workspace);
    plan[*each].memo_offset = reserve(bytes, each->needs.memo);
    for (const port& output : each->outputs) {
      const value_id home = plan.home_of(output.value);
      if (plan[home].where != place::tile) continue;
      auto held = std::ranges::find(tiles, home, &lifetime::id);
      if (held == tiles.end()) held = tiles.insert(held, {home, 0, each->id, each->id});
      for (const stage* reader : scheduled[output.value].readers)
        held->last = std::max(held->last, reader->id);
      // A summed loop comes back to its earlier stages.
      if (laid.has_summed_loop()) held->last = std::numeric_limits<int>::max();
      if (home != output.value) continue;
      const dims shape =
          tile_shape(scheduled[home].memory.shape, output, plan[*each].cuts, laid.loops);
      plan[home].strides = tile_strides(plan, *each, output, shape);
      held->bytes = volume(shape) * output.element_bytes;
    }
  }
  bytes = fit(plan, tiles, bytes);
  laid.workspace_offset = reserve(bytes, workspace);
  return bytes;
}

}  // namespace

schedule lay_out_buffers(schedule plan, const options&) {
  plan.early_bytes = lay_out_shared(plan, true, 0);
  plan.scratch_bytes = plan.shared_bytes = lay_out_shared(plan, false, plan.early_bytes);
  return plan;
}

schedule lay_out_tiles(schedule plan, const options&) {
  for (pass& each : plan.passes) {
    wave& within = plan.waves[static_cast<std::size_t>(each.wave)];
    within.thread_bytes = std::max(within.thread_bytes, lay_out_thread(plan, each));
    plan.scratch_bytes =
        std::max(plan.scratch_bytes, plan.shared_bytes + within.thread_bytes * within.threads);
  }
  return plan;
}

}  // namespace weft::detail
