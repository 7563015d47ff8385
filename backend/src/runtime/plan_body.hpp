// A scheduled graph with its scratch.
#pragma once

#include "kernels/lookahead.hpp"
#include "schedule/schedule.hpp"
#include "support/threads.hpp"

#include <atomic>
#include <cstring>

namespace weft::detail {

/// What one thread needs to run tiles.
struct worker {
  /// Comes before the tiles of each pass.
  void enter(const pass& next) const {
    for (const stage* each : next.stages) {
      if (each->memo_bytes > 0)
        std::memset(scratch + each->memo_offset, 0, stage::memo_header_bytes);
    }
  }

  std::byte* scratch;
  caller call;
};

class program {
 public:
  /// It takes memory from `initial`, which must outlive it, before it turns to the heap.
  program(const options& settings, purpose use, graph_source source,
          std::span<std::byte> initial = {});

  void run();

  /// Runs only the checks and what they need.
  void run_checks();

  /// Runs once, and returns the seconds that each stage took, by its id.
  std::vector<double> run_timed();

  const graph& stages() const { return stages_; }
  const wave_list& waves() const { return waves_; }
  index_t scratch_bytes() const { return scratch_bytes_; }
  int threads() const;
  bool has_recording() const { return recording_.is_playable(); }

  worker worker_for(const wave& running, int thread, const caller& call) const {
    return {scratch_ + shared_bytes_ + thread * running.thread_bytes, call};
  }

  /// Calls `visit(stage, task)` for each piece of work in one tile of a pass.
  template <class Visit>
  void for_each_task(const pass& of, index_t tile, const worker& self, const Visit& visit) const;

 private:
  /// The tiles that one thread starts with. Those that finish early help the others.
  struct alignas(64) share {
    std::atomic<index_t> next;
    index_t end;
  };

  void schedule(const options& settings);
  void allocate_scratch();
  bool is_worth_recording() const;
  void prepare_recording();
  void pack_constants();

  template <class Visit>
  void run_wave(const wave& running, const caller& call, const Visit& visit);
  template <class Visit>
  void run_on_threads(const wave& running, const Visit& visit);
  template <class Visit>
  void split_at_limits(const stage& owner, std::size_t next, task& work, const Visit& visit) const;

  lookahead lookahead_for(const pass& of, const dims& position, task& work) const;
  index_t end_of(const limit& end, index_t entry) const;

  std::pmr::monotonic_buffer_resource arena_;
  graph stages_;
  pass_list passes_;
  wave_list waves_;
  bool flush_denormals_;
  caller call_;
  recording recording_;
  index_t shared_bytes_ = 0;
  index_t scratch_bytes_ = 0;
  std::shared_ptr<void> large_scratch_;
  std::byte* scratch_ = nullptr;
  thread_pool pool_;
  std::unique_ptr<share[]> shares_;
};

template <class Visit>
void program::for_each_task(const pass& of, index_t tile, const worker& self,
                            const Visit& visit) const {
  dims position;
  for (int k = of.loops.rank() - 1; k >= 0; --k) {
    if (tile == 0) break;
    const index_t tiles = ceil_div(of.loops[k].count, of.loops[k].tile);
    position[k] = tile % tiles * of.loops[k].tile;
    tile /= tiles;
  }
  task work;
  work.call = self.call;
  work.scratch = self.scratch;
  work.workspace = self.scratch + of.workspace_offset;
  for (const stage* each : of.stages) {
    if (each->idle) continue;
    // Each field is set where it stands: copying one that has just been written stalls the CPU.
    work.origin = work.first = each->corner;
    work.extent = work.live = each->domain;
    for (int k = 0; k < of.loops.rank(); ++k) {
      const auto [axis, unit] = each->cuts[k];
      const index_t start = work.origin[axis] = work.first[axis] = position[k] * unit;
      work.extent[axis] = work.live[axis] =
          std::min(of.loops[k].tile * unit, each->domain[axis] - start);
    }
    if (volume(work.extent) == 0) continue;
    work.memo = self.scratch + each->memo_offset;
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
void program::split_at_limits(const stage& owner, std::size_t next, task& work,
                              const Visit& visit) const {
  const std::size_t demands = owner.demands.size();
  if (next == demands + owner.paddings.size()) return visit(owner, work);
  const limit& end = next < demands ? owner.demands[next] : owner.paddings[next - demands];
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
  const bool is_summed = owner.output.map[batch].axis < 0;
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

inline index_t program::end_of(const limit& end, index_t entry) const {
  const auto* lengths = reinterpret_cast<const index_t*>(scratch_ + stages_[end.lengths].offset);
  index_t result = 0;
  const bool overflows =
      __builtin_mul_overflow(ceil_div(lengths[entry], end.divisor), end.multiplier, &result);
  return overflows ? std::numeric_limits<index_t>::max() : result;
}

}  // namespace weft::detail
