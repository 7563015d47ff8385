// Sizes tiles: large enough to hide the cost of a call, small enough for the cache, and numerous
// enough for the threads.
#include "schedule/loop_nest.hpp"
#include "support/machine.hpp"
#include "support/threads.hpp"

#include <limits>

#include <functional>

namespace weft::detail {
namespace {

// With this many tiles each, threads finish close together even when padding makes tiles uneven.
constexpr index_t tiles_per_thread = 8;

// Taking a tile and starting its streams costs a few percent of this.
constexpr double cycles_worth_a_tile = 30'000;

// One part in so many can be fetched twice without showing.
constexpr index_t negligible_share = 64;

index_t pieces_of(const loop& each) { return ceil_div(each.count, each.tile); }

/// The outermost loop whose tile is above `floor`, or null.
template <class Floor>
loop* shrinkable(per_axis<loop>& loops, const Floor& floor) {
  const auto found =
      std::ranges::find_if(loops, [&](const loop& each) { return each.tile > floor(each); });
  return found == loops.end() ? nullptr : found;
}

/// Cuts a loop into about `tiles` equal tiles, and at least into smaller ones than it has.
void cut_into(loop& each, index_t tiles, index_t floor) {
  const index_t multiple = std::min(each.least, floor);
  const index_t even = round_up(ceil_div(each.count, tiles), multiple);
  each.tile = std::max(std::min(even, each.tile - multiple), floor);
}

void share_among(per_axis<loop>& loops, index_t threads, double cycles) {
  const auto preferred = [](const loop& each) {
    return each.is_summed ? each.tile : each.preferred;
  };
  const auto least = [](const loop& each) { return each.is_summed ? each.tile : each.least; };
  const double worth_taking = std::min<double>(cycles / cycles_worth_a_tile,
                                               static_cast<double>(threads * tiles_per_thread));
  while (tiles_of(loops) < std::max(threads, static_cast<index_t>(worth_taking))) {
    loop* next = shrinkable(loops, preferred);
    if (next == nullptr) break;
    cut_into(*next, 2 * pieces_of(*next), next->preferred);
  }
  // A few large tiles must at least come out even.
  while (tiles_of(loops) < threads * tiles_per_thread / 2 && tiles_of(loops) % threads != 0) {
    loop* next = shrinkable(loops, least);
    if (next == nullptr) break;
    cut_into(*next, pieces_of(*next) + 1, next->least);
  }
  for (loop& each : loops) {
    each.tile = std::min(each.tile, round_up(ceil_div(each.count, pieces_of(each)), each.least));
  }
}

/// The loops of a pass, with their tiles sized.
per_axis<loop> tiled_loops(const schedule& plan, const pass& tiled, const options& settings) {
  loop_nest nest{tiled.loops, {}};
  for (const stage* each : tiled.stages) nest.cuts.emplace_back(plan[*each].cuts);
  const auto measure = [&] { return tile_footprint(plan, tiled.stages, nest); };

  const bool forced = settings.tile_bytes > 0;
  const index_t most = forced ? settings.tile_bytes : largest_tile_bytes();
  const index_t usual = forced ? settings.tile_bytes : usual_tile_bytes();
  const auto shrink = [&](index_t footprint::* part, index_t bytes, const auto& floor) {
    while (measure().*part > bytes) {
      loop* next = shrinkable(nest.loops, floor);
      if (next == nullptr) break;
      cut_into(*next, pieces_of(*next) + ceil_div(pieces_of(*next), 4), floor(*next));
    }
  };

  for (loop& each : nest.loops) each.tile = each.preferred;
  shrink(&footprint::at_once, most, [&](const loop& each) {
    return forced ? 1 : each.is_firm ? each.preferred : each.least;
  });
  shrink(&footprint::kept, spilling_tile_bytes, std::mem_fn(&loop::least));
  shrink(&footprint::kept, spilling_tile_bytes, last_resort);

  for (int k = nest.loops.rank() - 1; k >= 0; --k) {
    loop& each = nest.loops[k];
    while (each.tile < each.count) {
      const index_t before = std::exchange(each.tile, std::min(2 * each.tile, each.count));
      // What passes through pushes out what is kept, which matters only if there is enough of it.
      const footprint now = measure();
      if (now.kept <= std::min(now.passing, usual) / negligible_share ||
          now.at_once + now.passing <= usual)
        continue;
      each.tile = before;
      break;
    }
    if (each.tile < each.count) break;
  }

  const double cycles = plan.cycles_of(tiled);
  if (const index_t busy = useful_threads(cycles, settings); busy > 1) {
    share_among(nest.loops, busy, forced ? std::numeric_limits<double>::infinity() : cycles);
  }
  return nest.loops;
}

}  // namespace

index_t usual_tile_bytes() { return caches().level2 / 3; }
index_t largest_tile_bytes() { return caches().level2 * 2; }

index_t useful_threads(double cycles, const options& settings) {
  if (settings.tile_bytes > 0) return settings.threads;
  return static_cast<index_t>(
      std::clamp<double>(cycles / cycles_worth_a_thread, 1, settings.threads));
}

schedule choose_tiles(schedule plan, const options& settings) {
  for (pass& each : plan.passes) {
    if (each.loops.rank() > 0) each.loops = tiled_loops(plan, each, settings);
  }
  return plan;
}

}  // namespace weft::detail
