// One call of a stage: the box to compute, and where its values are.
#pragma once

#include "ir/stage.hpp"
#include "kernels/caller.hpp"

namespace weft::detail {

/// Where the elements behind a port are.
struct bound_port {
  std::byte* base = nullptr;  ///< Null for a value that lives in tiles
  index_t tile_offset = 0;    ///< Where it then starts in a thread's scratch
  dims strides;               ///< Bytes for each axis of the domain
  index_t field_stride = 0;   ///< Bytes for the first axis of the value
};

class lookahead;

struct task {
  dims origin;  ///< Of the tile, in the stage's domain
  dims first;   ///< Of the box to compute
  dims extent;
  dims live;  ///< How much of the box, from `first` on, is not padding
  /// For a stage that `takes_steps`, its last padding, which `live` then leaves out. Otherwise
  /// null.
  const staircase* steps = nullptr;

  const bound_port* ports = nullptr;  ///< By their slots
  int slot_shift = 0;            ///< Added to each slot, where another stage stands for this one
  std::byte* scratch = nullptr;  ///< This thread's
  std::byte* workspace = nullptr;
  std::byte* memo = nullptr;
  std::byte* packed = nullptr;
  lookahead* ahead = nullptr;  ///< Null unless this stage prefetches for its pass
  caller call;

  const bound_port& bound(const port& through) const { return ports[through.slot + slot_shift]; }
  const dims& strides(const port& through) const { return bound(through).strides; }

  /// The element of `through` that belongs to the box's first index. On an opaque axis, it is the
  /// one at `held_from`.
  std::byte* address(const port& through) const {
    const bound_port& own = bound(through);
    const bool tiled = own.base == nullptr;
    std::byte* result = tiled ? scratch + own.tile_offset : own.base;
    for (int axis = 0; axis < first.rank(); ++axis) {
      const index_t index = first[axis] - (tiled && through.splits(axis) ? origin[axis] : 0);
      if (index != 0 && !through.is_opaque(axis))
        result += ceil_div(index, through.map[axis].divisor) * own.strides[axis];
    }
    return result;
  }

  /// The operand's first index on an opaque axis that is in memory.
  index_t held_from(const port& through, int axis) const {
    if (bound(through).base != nullptr || !through.slides(axis)) return 0;
    return std::max<index_t>(origin[axis] * through.halos[axis].stride - through.halos[axis].before,
                             0);
  }
};

}  // namespace weft::detail
