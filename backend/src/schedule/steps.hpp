// The steps of the scheduler, in the order in which they are taken. Each takes a schedule and
// gives one in which more has been decided.
#pragma once

#include "schedule/schedule.hpp"

namespace weft::detail {

/// Marks the stages that checks need. (demand.cpp)
schedule find_early_stages(schedule plan, const options& settings);

/// Carries padding upstream, so that no stage computes what nothing reads. (demand.cpp)
schedule propagate_demands(schedule plan, const options& settings);

/// Groups stages into passes, in an order in which they can run. (fusion.cpp)
schedule form_passes(schedule plan, const options& settings);

/// Moves each write that would spoil a later read to a last pass of its own. (hazards.cpp)
schedule delay_unsafe_writes(schedule plan, const options& settings);

/// Decides whether each value lives in tiles, a buffer or another's memory. (placement.cpp)
schedule place_values(schedule plan, const options& settings);

/// Sizes the tiles of each pass. (tiling.cpp)
schedule choose_tiles(schedule plan, const options& settings);

/// Gives offsets to packed constants and buffers. (scratch.cpp)
schedule lay_out_buffers(schedule plan, const options& settings);

/// Groups passes that can run together, and gives each group its threads. (waves.cpp)
schedule form_waves(schedule plan, const options& settings);

/// Gives offsets to tiles, memos and workspaces. (scratch.cpp)
schedule lay_out_tiles(schedule plan, const options& settings);

/// Lists what the busiest stage of each pass should fetch ahead. (streams.cpp)
schedule find_streams(schedule plan, const options& settings);

/// A graph in which passes compute for themselves what they would read from a very large buffer, or
/// null if there is none that suits. It lasts as long as the first graph's arena. (recompute.cpp)
const graph* with_recomputing(const schedule& plan, const options& settings);

// What several steps share.

inline constexpr std::string_view needed_by_check = "a check needs it before anything is written";

/// Whether `writer` may store the value `written` straight in the destination of `sink`.
/// (hazards.cpp)
bool can_write_early(const schedule& plan, const stage& writer, value_id written,
                     const stage& sink);

/// Whether the schedule stays right if an input overlaps a destination. With `coincide`, they are
/// the very same elements. (hazards.cpp)
bool tolerates_overlap(const schedule& plan, value_id input, value_id destination, bool coincide);

/// The part of a value of this shape that one tile covers. (loop_nest.cpp)
dims tile_shape(dims shape, const port& through, std::span<const cut> cuts,
                const per_axis<loop>& loops);

/// How many threads so much work keeps busy. (tiling.cpp)
index_t useful_threads(double cycles, const options& settings);

/// The bytes that one tile should keep in cache, and the most that it may. (tiling.cpp)
index_t usual_tile_bytes();
index_t largest_tile_bytes();

/// The most that a tile may keep where the cache is too small for any good one.
inline constexpr index_t spilling_tile_bytes = 13 << 20;

/// The smallest tile that is still better than a whole buffer.
inline index_t last_resort(const loop& each) { return ceil_div(each.least, 8); }

}  // namespace weft::detail
