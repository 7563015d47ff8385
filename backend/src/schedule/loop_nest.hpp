// Finds the loops that a set of stages can share.
#pragma once

#include "schedule/steps.hpp"

#include <span>
#include <vector>

namespace weft::detail {

/// A stage this many times lighter than another takes too little time to have a say in tiles.
inline constexpr index_t minor_share = 32;

struct loop_nest {
  per_axis<loop> loops;             ///< With tiles of `least` steps
  std::vector<per_axis<cut>> cuts;  ///< For each stage
};

/// Every loop along which different tiles need disjoint parts of each value that `members`, which
/// are sorted by id, pass to one another, or parts that each tile can compute for its own halos.
loop_nest find_loops(const graph& stages, std::span<const stage* const> members);

/// Adds a loop along the summed axis of a member, if that cuts up what other members hand to it.
void add_summed_loop(const graph& stages, std::span<const stage* const> members, loop_nest& nest);

/// The bytes that stages touch while they work on one tile.
struct footprint {
  index_t kept = 0;     ///< Touched by one stage and then another
  index_t at_once = 0;  ///< The most of that in use at one time
  index_t passing = 0;  ///< Touched by one only, other than a product, which blocks for itself
};

footprint tile_footprint(const schedule& plan, std::span<const stage* const> members,
                         const loop_nest& nest);

}  // namespace weft::detail
