// Turns one tile of a pass into the tasks of its stages.
#pragma once

#include "kernels/lookahead.hpp"
#include "runtime/binding.hpp"

#include <cstring>

namespace weft::detail {

/// Walks tiles on one thread.
class tile_walker {
 public:
  tile_walker(const schedule& plan, const binding& memory, std::byte* scratch, const caller& call)
      : plan_(plan), memory_(memory), scratch_(scratch), call_(call) {}

  /// Comes before the tiles of each pass.
  void enter(const pass& next) const {
    for (const stage* each : next.stages) {
      if (each->needs.memo > 0)
        std::memset(scratch_ + plan_[*each].memo_offset, 0, memory_needs::memo_header);
    }
  }

  /// A task for all of a stage's domain.
  task whole(const stage& owner) const {
    task work = blank(plan_.pass_of(owner));
    aim(work, owner);
    return work;
  }

  /// Calls `visit(stage, task)` for each piece of work in one tile of a pass.
  template <class Visit>
  void for_each_task(const pass& of, index_t tile, const Visit& visit) const;

 private:
  task blank(const pass& of) const {
    task work;
    work.ports = memory_.ports();
    work.scratch = scratch_;
    work.workspace = scratch_ + of.workspace_offset;
    work.call = call_;
    return work;
  }

  void aim(task& work, const stage& owner) const {
    work.origin = work.first = zeros[static_cast<std::size_t>(owner.domain.rank())];
    work.extent = work.live = owner.domain;
    work.memo = scratch_ + plan_[owner].memo_offset;
    work.packed = memory_.shared(plan_[owner].packed_offset);
  }

  template <class Visit>
  void split_at_limits(const stage& owner, std::size_t next, task& work, const Visit& visit) const;
  lookahead lookahead_for(const pass& of, const dims& position, task& work) const;
  index_t end_of(const limit& end, index_t entry) const;

  /// Made ahead for each rank: copying what has just been written stalls the CPU.
  static constexpr auto zeros = []<int... Rank>(std::integer_sequence<int, Rank...>) {
    return std::array{dims(Rank, 0)...};
  }(std::make_integer_sequence<int, max_axes>{});

  const schedule& plan_;
  const binding& memory_;
  std::byte* scratch_;
  caller call_;
};

template <class Visit>
void tile_walker::for_each_task(const pass& of, index_t tile, const Visit& visit) const {
  dims position;
  for (int k = of.loops.rank() - 1; k >= 0 && tile > 0; --k) {
    const index_t tiles = ceil_div(of.loops[k].count, of.loops[k].tile);
    position[k] = tile % tiles * of.loops[k].tile;
    tile /= tiles;
  }
  task work = blank(of);
  for (const stage* each : of.stages) {
    if (plan_[*each].idle) continue;
    aim(work, *each);
    for (int k = 0; k < of.loops.rank(); ++k) {
      const auto [axis, unit] = plan_[*each].cuts[k];
      const index_t start = work.origin[axis] = work.first[axis] = position[k] * unit;
      work.extent[axis] = work.live[axis] =
          std::min(of.loops[k].tile * unit, each->domain[axis] - start);
    }
    if (volume(work.extent) == 0) continue;
    if (each == of.fetcher) {
      lookahead ahead = lookahead_for(of, position, work);
      work.ahead = &ahead;
      split_at_limits(*each, 0, work, visit);
      work.ahead = nullptr;
    } else {
      split_at_limits(*each, 0, work, visit);
    }
  }
}

/// Cuts the box into runs of samples whose padding starts at one place. A demand shrinks the box;
/// a stage's own padding only its live part.
template <class Visit>
void tile_walker::split_at_limits(const stage& owner, std::size_t next, task& work,
                                  const Visit& visit) const {
  const std::size_t demands = plan_[owner].demands.size();
  if (next == demands + owner.paddings.size()) return visit(owner, work);
  const limit& end = next < demands ? plan_[owner].demands[next] : owner.paddings[next - demands];
  const int batch = end.batch_axis < 0 ? max_axes - 1 : end.batch_axis;
  const index_t first = work.first[batch];
  const index_t extent = work.extent[batch];
  const index_t live = work.live[batch];
  const index_t full_extent = work.extent[end.axis];
  const index_t full_live = work.live[end.axis];
  const auto length_of = [&](index_t sample) {
    const index_t most = end.axis == whole_sample ? 1 : full_extent;
    return std::clamp<index_t>(end_of(end, first + sample) - work.first[end.axis], 0, most);
  };
  // Runs along an axis that the stage sums over decide its rounding, so they ignore the tile.
  const bool is_summed = owner.outputs[0].map[batch].axis < 0;
  const auto joins = [&](index_t a, index_t b) {
    return is_summed ? end_of(end, first + a) == end_of(end, first + b)
                     : length_of(a) == length_of(b);
  };
  for (index_t start = 0, stop = 0; start < std::max<index_t>(extent, 1); start = stop) {
    const index_t length = length_of(start);
    for (stop = start + 1; stop < extent && joins(start, stop);) ++stop;
    if (next < demands && length == 0) continue;
    if (end.batch_axis >= 0) {
      work.first[batch] = first + start;
      work.extent[batch] = stop - start;
      work.live[batch] = std::clamp<index_t>(live - start, 0, stop - start);
    }
    if (next < demands) work.extent[end.axis] = std::min(full_extent, length);
    work.live[end.axis] = std::min(full_live, length);
    split_at_limits(owner, next + 1, work, visit);
  }
  work.first[batch] = first;
  work.extent[batch] = extent;
  work.live[batch] = live;
  work.extent[end.axis] = full_extent;
  work.live[end.axis] = full_live;
}

/// What to fetch during the tile at `position`, paced by the fetcher's live part of it.
inline lookahead tile_walker::lookahead_for(const pass& of, const dims& position,
                                            task& work) const {
  index_t live = 0;
  split_at_limits(*of.fetcher, 0, work,
                  [&](const stage&, const task& part) { live += volume(part.live); });
  lookahead ahead(static_cast<double>(std::max<index_t>(live, 1)));
  for (const stream& each : of.streams) {
    index_t start = each.start;
    for (int k = 0; k < of.loops.rank(); ++k) start += position[k] * each.steps[k];
    const std::byte* base = memory_.ports()[each.through->slot].base;
    if (base != nullptr && start < each.end)
      ahead.add({base + start, std::min(each.bytes, each.end - start)});
  }
  return ahead;
}

inline index_t tile_walker::end_of(const limit& end, index_t entry) const {
  const auto* lengths = reinterpret_cast<const index_t*>(memory_.shared(plan_[end.lengths].offset));
  index_t result = 0;
  const bool overflows =
      __builtin_mul_overflow(ceil_div(lengths[entry], end.divisor), end.multiplier, &result);
  return overflows ? std::numeric_limits<index_t>::max() : result;
}

}  // namespace weft::detail
