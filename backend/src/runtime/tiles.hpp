// Turns one tile of a pass into the tasks of its stages.
#pragma once

#include "ir/limits.hpp"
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
      if (const auto bytes = static_cast<std::size_t>(each->needs.zeroed); bytes > 0)
        std::memset(scratch_ + plan_[*each].memo_offset, 0, bytes);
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
  void for_each_task_at(const pass& of, const dims& position, const Visit& visit) const;
  template <class Visit>
  void split_at_limits(const stage& owner, std::size_t next, task& work, const Visit& visit) const;
  lookahead lookahead_for(const pass& of, const dims& position, task& work) const;
  const index_t* lengths_of(const limit& end) const {
    return reinterpret_cast<const index_t*>(memory_.shared(plan_[end.lengths].offset));
  }
  /// Under a rising limit the samples are rows, and each `run` of them gets the longest's end.
  index_t end_of(const limit& end, index_t sample, index_t run) const;

  /// Constants, since copying a `dims` whose fields have just been stored one by one is slow.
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
    position[k] = tile % of.loops[k].tiles() * of.loops[k].tile;
    tile /= of.loops[k].tiles();
  }
  if (!of.has_summed_loop()) return for_each_task_at(of, position, visit);
  const loop& summed = of.loops.back();
  for (index_t& step = position[of.loops.rank() - 1]; step < summed.count; step += summed.tile)
    for_each_task_at(of, position, visit);
}

template <class Visit>
void tile_walker::for_each_task_at(const pass& of, const dims& position, const Visit& visit) const {
  task work = blank(of);
  for (const stage* each : of.stages) {
    if (plan_[*each].idle) continue;
    aim(work, *each);
    bool is_due = true;
    for (int k = 0; k < of.loops.rank(); ++k) {
      const cut& at = plan_[*each].cuts.begin()[k];
      if (at.runs != turn::every) {
        is_due = at.runs == turn::first ? position[k] == 0
                                        : position[k] + of.loops[k].tile >= of.loops[k].count;
        continue;
      }
      const index_t start = std::max<index_t>(position[k] * at.unit - at.before, 0);
      const index_t end =
          std::min((position[k] + of.loops[k].tile) * at.unit + at.after, each->domain[at.axis]);
      work.origin[at.axis] = work.first[at.axis] = start;
      work.extent[at.axis] = work.live[at.axis] = std::max<index_t>(end - start, 0);
    }
    if (!is_due || volume(work.extent) == 0) continue;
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
  if (owner.takes_steps && &end == &owner.paddings.back()) {
    const index_t sample = work.first[end.batch_axis];
    const bool rises = end.rising_run > 0;
    const staircase steps{lengths_of(end) + (rises ? 0 : sample), rises,
                          work.first[end.axis] - (rises ? sample : 0), work.live[end.axis]};
    work.steps = &steps;
    visit(owner, work);
    work.steps = nullptr;
    return;
  }
  const index_t run = next < demands ? end.rising_run : 1;
  const int batch = end.batch_axis < 0 ? max_axes - 1 : end.batch_axis;
  const index_t first = work.first[batch];
  const index_t extent = work.extent[batch];
  const index_t live = work.live[batch];
  const index_t full_extent = work.extent[end.axis];
  const index_t full_live = work.live[end.axis];
  const auto length_of = [&](index_t sample) {
    const index_t most = end.axis == whole_sample ? 1 : full_extent;
    return std::clamp<index_t>(end_of(end, first + sample, run) - work.first[end.axis], 0, most);
  };
  // Runs along an axis that the stage sums over decide its rounding, so they ignore the tile.
  const bool is_summed = owner.outputs[0].map[batch].axis < 0;
  const auto joins = [&](index_t a, index_t b) {
    return is_summed ? end_of(end, first + a, run) == end_of(end, first + b, run)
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

inline index_t tile_walker::end_of(const limit& end, index_t sample, index_t run) const {
  const index_t length =
      end.rising_run == 0 ? lengths_of(end)[sample]
                          : std::max<index_t>(*lengths_of(end) + round_up(sample + 1, run) - 1, 0);
  return start_of(end, length);
}

}  // namespace weft::detail
