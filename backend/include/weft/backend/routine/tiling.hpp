// Decides how a nest lies in vectors, and where in memory each of their lanes then is.
#pragma once

#include <weft/backend/routine/finish.hpp>

#include <numeric>

namespace weft::detail {

/// A tile is the part of a nest that is unrolled. It has `count` indices on `axis`, and all those
/// of the kept axes after it. Its results fill vectors in row-major order, `width` lanes for each.
struct tiling {
  int lanes;
  int axis;
  index_t count;
  int width = 1;     ///< How many lanes run along the last pooled axis
  int unrolled = 1;  ///< How many such runs one step of the pooled loop takes
  int chains = 1;    ///< How many separate sums they go to, so that each need not wait for the last
};

/// The part of a nest that one stretch of straight code covers: a tile, or the smaller one that
/// ends an axis, in one step of the pooled loop or the shorter last.
struct tile_part {
  index_t count;
  index_t last_start;  ///< The greatest index on the tile's axis at which it starts
  index_t positions = 1;
  index_t last_position = 0;
};

constexpr index_t results_in(const nest& loops, const tiling& tile, index_t count) {
  return count * loops.volume(tile.axis + 1, loops.kept);
}

constexpr index_t vectors_in(const nest& loops, const tiling& tile, index_t count) {
  return ceil_div(results_in(loops, tile, count) * tile.width, tile.lanes);
}

/// Consecutive elements that are loaded together.
struct window {
  int first;
  int count;
};

/// With more windows than this, a vector is gathered.
inline constexpr int most_windows = 4;

/// Where the lanes of a vector come from, counted from the first window.
struct lane_map {
  int offset[most_routine_lanes];
  unsigned used;  ///< A bit for each lane that matters
  int windows;
  window at[most_windows];

  /// The lanes that come from one window and from no later one.
  constexpr unsigned lanes_of(int which) const {
    unsigned bits = 0;
    for (int lane = 0; lane < most_routine_lanes; ++lane) {
      int last = -1;
      for (int k = 0; k < windows; ++k) {
        if (offset[lane] >= at[k].first && offset[lane] < at[k].first + at[k].count) last = k;
      }
      if (last == which) bits |= 1U << lane;
    }
    return bits & used;
  }

  /// Whether the lanes from a window are its elements in order, repeated every `period`.
  constexpr bool repeats(int which, int period) const {
    const unsigned own = lanes_of(which);
    for (int lane = 0; lane < most_routine_lanes; ++lane) {
      if ((own >> lane & 1) != 0 && offset[lane] - at[which].first != lane % period) return false;
    }
    return true;
  }
};

struct placed_lanes {
  index_t origin;
  lane_map map;
};

/// Chooses the windows, all within `begin` and `end`. Aligned ones are preferred, since
/// neighbouring vectors share them, and since a load that straddles two recent stores must wait for
/// both.
constexpr void cover(lane_map& map, int lanes, index_t begin, index_t end) {
  for (unsigned left = map.used; left != 0; ++map.windows) {
    if (map.windows == most_windows) {
      ++map.windows;
      return;
    }
    int least = std::numeric_limits<int>::max();
    for (int lane = 0; lane < lanes; ++lane) {
      if ((left >> lane & 1) != 0 && map.offset[lane] < least) least = map.offset[lane];
    }
    int last = least;
    bool in_order = true;
    for (int lane = 0; lane < lanes; ++lane) {
      if ((left >> lane & 1) == 0 || map.offset[lane] >= least + lanes) continue;
      if (map.offset[lane] > last) last = map.offset[lane];
      in_order = in_order && map.offset[lane] == least + lane;
      left &= ~(1U << lane);
    }
    const auto narrowest = static_cast<int>(std::bit_ceil(static_cast<unsigned>(last - least + 1)));
    window chosen{least, narrowest};
    for (int width = lanes; width >= narrowest && !in_order && last > least; width /= 2) {
      const int first = least & -width;
      if (first >= begin && last < first + width) chosen = {first, width};
    }
    if (chosen.first + chosen.count > end) chosen.count = last - chosen.first + 1;
    map.at[map.windows] = chosen;
  }
}

/// Stands for a run of the pooled axis in which every lane has the first position.
inline constexpr int first_position = -1;

/// The lanes of one vector of a part, in one run of the pooled axis.
constexpr placed_lanes place_lanes(const nest& loops, const tiling& tile, const tile_part& part,
                                   int which, index_t vector, int run) {
  const nest_port& port = loops.port[which];
  const int pooled = loops.rank - 1;
  const index_t results = results_in(loops, tile, part.count);
  lane_map map{};
  for (int lane = 0; lane < tile.lanes; ++lane) {
    index_t result = (vector * tile.lanes + lane) / tile.width;
    const index_t position = run == first_position ? 0 : run * tile.width + lane % tile.width;
    index_t offset = port.offset + position * port.step[pooled];
    if (result >= results || position >= part.positions) {
      map.offset[lane] = map.offset[0];
      continue;
    }
    for (int axis = loops.kept - 1; axis >= tile.axis; result /= loops.extent[axis--])
      offset += result % loops.extent[axis] / port.divisor[axis] * port.step[axis];
    map.offset[lane] = static_cast<int>(offset);
    map.used |= 1U << lane;
  }
  if (port.where != home::leaf && port.where != home::stack) return {0, map};

  // What may be read wherever the loops around the part stand.
  index_t begin = 0;
  index_t end = port.size;
  const auto allow_for = [&](index_t reach) { (reach < 0 ? begin : end) -= reach; };
  for (int axis = 0; axis < loops.rank; ++axis) {
    const index_t last = axis == tile.axis                       ? part.last_start
                         : axis > tile.axis && axis < loops.kept ? 0
                         : axis >= loops.kept && axis == pooled  ? part.last_position
                                                                 : loops.extent[axis] - 1;
    allow_for(last / port.divisor[axis] * port.step[axis]);
  }
  if (loops.kind == nest_kind::gather && which == 1) allow_for((loops.bound - 1) * loops.stride);
  cover(map, tile.lanes, begin, end);

  const int origin = map.at[0].first;
  for (int lane = 0; lane < tile.lanes; ++lane) map.offset[lane] -= origin;
  for (int k = 0; k < map.windows && k < most_windows; ++k) map.at[k].first -= origin;
  return {origin, map};
}

/// Takes in axes from the innermost outward. An elementwise tile stops at the first whole number of
/// vectors; one that `wants_many` goes on to `most` of them.
constexpr tiling tile_kept_axes(const nest& loops, int lanes, int width, index_t most,
                                bool wants_many) {
  tiling tile{.lanes = lanes, .axis = loops.kept - 1, .count = 1, .width = width};
  for (index_t inner = 1, axis = tile.axis; axis >= 0; inner *= loops.extent[axis--]) {
    const bool is_contiguous = loops.port[0].step[axis] == inner &&
                               (loops.kind != nest_kind::gather || loops.port[2].step[axis] == 0);
    if (!is_contiguous) break;
    // A tile takes whole groups of the indices that share an element, or lies within one.
    const auto respects_groups = [&](index_t count) {
      for (int k = 1; k < loops.ports; ++k) {
        const index_t divisor = loops.port[k].divisor[axis];
        if (count % divisor != 0 && divisor % count != 0) return false;
      }
      return true;
    };
    tiling best = tile;
    index_t fewest = std::numeric_limits<index_t>::max();
    const index_t extent = loops.extent[axis];
    for (index_t count = 1; count <= extent && count * inner * width <= most * lanes; ++count) {
      if (!respects_groups(count)) continue;
      // Results are stored in whole vectors too.
      const auto cost = [&](index_t part) {
        return ceil_div(part * inner * width, lanes) + ceil_div(part * inner, lanes);
      };
      const index_t total = extent / count * cost(count) + cost(extent % count);
      if (total > fewest || (total == fewest && !wants_many && count < extent)) continue;
      if (total == fewest && !wants_many && best.count * inner % lanes == 0) continue;
      fewest = total;
      best.axis = static_cast<int>(axis);
      best.count = count;
    }
    tile = best;
    if (tile.axis != axis || tile.count < extent) break;
    if (!wants_many && extent * inner % lanes == 0) break;
  }
  return tile;
}

constexpr int lanes_for(index_t elements, int most_lanes) {
  return elements >= most_lanes ? most_lanes
                                : static_cast<int>(std::bit_ceil(static_cast<unsigned>(elements)));
}

constexpr tiling tile_elementwise(const nest& loops, int most_lanes) {
  constexpr index_t most_vectors = 4;
  tiling tile = tile_kept_axes(loops, most_lanes, 1, most_vectors, false);
  tile.lanes = lanes_for(results_in(loops, tile, tile.count), most_lanes);
  return tile;
}

/// Roughly, in quarters of an instruction.
constexpr index_t cost_of(const lane_map& map, int lanes) {
  if (map.windows > most_windows) return 6 * lanes;
  index_t cost = 4 * (map.windows - 1);
  for (int k = 0; k < map.windows; ++k)
    cost += map.at[k].count == 1 || map.repeats(k, lanes) ? 1 : 4;
  return cost;
}

/// Tries each width. `most_sums` vectors fit the registers beside what is added to them.
constexpr tiling tile_pooled(const nest& loops, int most_lanes, int most_sums) {
  constexpr index_t fold_cost = 12;
  constexpr index_t sums_in_flight = 8;  // Two multiply-adds start in each cycle, and take four.
  constexpr index_t most_unrolled_whole = 4;
  const index_t depth = loops.extent[loops.rank - 1];
  tiling best{};
  index_t least = std::numeric_limits<index_t>::max();
  for (int width = 1; width <= lanes_for(depth, most_lanes); width *= 2) {
    tiling tile = tile_kept_axes(loops, most_lanes, width, most_sums, true);
    const index_t results = results_in(loops, tile, tile.count);
    tile.lanes = lanes_for(results * width, most_lanes);
    const tile_part first{tile.count, 0, width < depth ? width : depth};
    index_t each = 4;
    for (int k = 1; k < loops.first_limit(); ++k)
      each += cost_of(place_lanes(loops, tile, first, k, 0, 0).map, tile.lanes);
    const index_t runs = ceil_div(depth, width);
    const index_t vectors = vectors_in(loops, tile, tile.count);
    const index_t per_vector =
        each * runs * loops.volume(loops.kept, loops.rank - 1) + (width > 1 ? fold_cost : 0);
    const index_t cost = per_vector * vectors * loops.volume(0, loops.kept) / results;
    if (cost >= least) continue;
    least = cost;
    while (tile.chains * vectors < sums_in_flight && 2 * tile.chains * vectors <= most_sums &&
           4 * tile.chains <= runs)
      tile.chains *= 2;
    tile.unrolled = runs <= most_unrolled_whole ? static_cast<int>(runs) : tile.chains;
    best = tile;
  }
  return best;
}

}  // namespace weft::detail
