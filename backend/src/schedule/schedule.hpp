// The steps from a graph of stages to passes over tiles, in the order in which they are taken.
#pragma once

#include "ir/graph.hpp"

namespace weft::detail {

/// One loop of a pass. All four numbers count its steps.
struct loop {
  index_t count = 1;
  index_t least = 1;
  index_t preferred = 1;
  index_t tile = 1;
};

/// Memory of which each tile of a pass touches a new stretch.
struct stream {
  const std::byte* base;
  dims steps;  ///< Bytes for one step of each loop
  index_t bytes;
  const std::byte* end;
};

/// Stages that run one after another on each tile.
struct pass {
  explicit pass(std::pmr::memory_resource* arena) : stages(arena), streams(arena) {}

  index_t tiles() const;
  double cycles() const;

  std::pmr::vector<stage*> stages;
  per_axis<loop> loops;
  std::pmr::vector<stream> streams;
  const stage* fetcher = nullptr;  ///< Prefetches the streams
  index_t first_tile = 0;          ///< In its wave
  index_t workspace_offset = 0;    ///< In each thread's scratch
};

/// Passes whose tiles can run in any order, and which the threads share out together.
struct wave {
  explicit wave(std::span<pass> members) : passes(members) {}

  const pass& pass_of(index_t tile) const {
    return *(std::ranges::upper_bound(passes, tile, {}, &pass::first_tile) - 1);
  }

  std::span<pass> passes;
  index_t tiles = 0;
  int threads = 1;
  index_t thread_bytes = 0;
};

using pass_list = std::pmr::vector<pass>;
using wave_list = std::pmr::vector<wave>;

inline constexpr std::string_view needed_by_check = "a check needs it before anything is written";

/// Checks the destinations and makes each sink a stage. (sinks.cpp)
void add_writers(graph& stages);

/// Drops stages that nothing needs, and marks those that checks need. (demand.cpp)
void find_needed_stages(graph& stages);

/// Stores a statistic once for each group, where its readers allow. (repeats.cpp)
void drop_repeats(graph& stages);

/// Carries padding upstream, so that no stage computes what nothing reads. (demand.cpp)
void propagate_demands(graph& stages);

/// Groups stages into passes, in an order in which they can run. (fusion.cpp)
pass_list form_passes(graph& stages, const options& settings);

/// Tells each stage the position of its pass. (fusion.cpp)
void number_passes(const pass_list& passes);

/// Delays writes that would spoil a later read. (sinks.cpp)
void delay_unsafe_writes(graph& stages, pass_list& passes);

/// Decides whether each value lives in tiles, a buffer or another's memory. (placement.cpp)
void place_values(graph& stages, pass_list& passes, bool fuse);

/// Sizes the tiles of a pass. (tiling.cpp)
void choose_tiles(const graph& stages, pass& tiled, const options& settings, int threads);

/// Has neighbouring loops of a pass take turns on short strips. (strips.cpp)
void interleave_loops(const graph& stages, const pass& within);

/// Gives offsets to packed constants and buffers, and returns their bytes. (scratch.cpp)
index_t lay_out_shared_scratch(graph& stages);

/// Groups passes that can run together, and gives each group its threads. (waves.cpp)
wave_list form_waves(const graph& stages, pass_list& passes, const options& settings, int threads);

/// Gives offsets to tiles and memos, and returns the bytes of all threads'. (scratch.cpp)
index_t lay_out_thread_scratch(graph& stages, wave_list& waves);

/// Gives every port its address and strides. (scratch.cpp)
void bind_ports(graph& stages, std::byte* scratch);

/// Lists what the busiest stage of a pass should fetch ahead. (streams.cpp)
void find_streams(const graph& stages, pass& within);

/// Whether `writer` may store its results straight in the destination of `sink`. (sinks.cpp)
bool can_write_early(const graph& stages, const stage& writer, const stage& sink);

/// The part of a value of this shape that one tile covers. (loop_nest.cpp)
dims tile_shape(dims shape, const port& through, const per_axis<cut>& cuts,
                const per_axis<loop>& loops);

/// How many of `threads` so much work keeps busy. (tiling.cpp)
index_t useful_threads(double cycles, const options& settings, int threads);

/// The bytes that one tile should keep in cache, and the most that it may. (tiling.cpp)
index_t usual_tile_bytes();
index_t largest_tile_bytes();

}  // namespace weft::detail
