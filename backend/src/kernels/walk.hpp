// Walks a box of strided memory in as few and as long runs as its strides allow.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

/// One or more neighbouring axes, merged. It moves by the stride of the innermost, `axis`.
struct walk_axis {
  int axis = max_axes - 1;
  index_t extent = 1;
};

class walk {
 public:
  /// Drops axes of extent 1 and merges those that `joins(outer, inner)` accepts.
  template <class Joins>
  walk(const dims& extent, const Joins& joins) {
    for (int axis = 0; axis < extent.rank(); ++axis) {
      if (extent[axis] == 1) continue;
      if (axes_.rank() > 0 && joins(axes_.back().axis, walk_axis{axis, extent[axis]})) {
        axes_.back() = {axis, axes_.back().extent * extent[axis]};
      } else {
        axes_.push_back({axis, extent[axis]});
      }
    }
  }

  /// Merges the axes that are one run under each of `strides`.
  template <std::same_as<dims>... Strides>
  static walk over(const dims& extent, const Strides&... strides) {
    return {extent,
            [&](int outer, walk_axis inner) { return (joins(strides, outer, inner) && ...); }};
  }

  static bool joins(const dims& strides, int outer, walk_axis inner) {
    return strides[outer] == strides[inner.axis] * inner.extent;
  }

  int rank() const { return axes_.rank(); }

  /// Removes the innermost axis, for the caller to loop over.
  walk_axis take_innermost() { return rank() == 0 ? walk_axis{} : axes_.erase(rank() - 1); }

  walk_axis take_outermost() { return axes_.erase(0); }

  /// Removes the axis with the highest positive `score`, the innermost among equals.
  template <class Score>
  walk_axis take_best(const Score& score) {
    int best = -1;
    for (int k = 0; k < rank(); ++k) {
      if (score(axes_[k]) > 0 && (best < 0 || score(axes_[k]) >= score(axes_[best]))) best = k;
    }
    return best < 0 ? walk_axis{} : axes_.erase(best);
  }

  /// Removes the axes on which `strides` go further than on `other`, as a walk of their own.
  walk take_slower(const dims& strides, walk_axis other) {
    walk slower = *this;
    for (int k = rank() - 1; k >= 0; --k)
      (std::abs(strides[axes_[k].axis]) > std::abs(strides[other.axis]) ? axes_ : slower.axes_)
          .erase(k);
    return slower;
  }

  /// Calls `visit()` at each position on the remaining axes, in row-major order.
  template <class Visit>
  void for_each(const Visit& visit) {
    while (true) {
      visit();
      int k = rank() - 1;
      while (k >= 0 && ++position_[k] == axes_[k].extent) position_[k--] = 0;
      if (k < 0) return;
    }
  }

  /// The same for each band of `along`, an axis that has been taken out. Axes that `strides` put
  /// within it have their turns while a band is in cache. Calls `visit(offset, count)`, where
  /// `offset(any strides)` gives the band's start.
  template <class Visit>
  void for_each_band(const dims& strides, walk_axis along, index_t band, const Visit& visit) {
    walk outside = take_slower(strides, along);
    if (rank() == 0) band = along.extent;
    outside.for_each([&] {
      for (index_t first = 0; first < along.extent; first += band) {
        const auto start = [&](const dims& own) {
          return outside.offset(own) + offset(own) + first * own[along.axis];
        };
        for_each([&] { visit(start, std::min(band, along.extent - first)); });
      }
    });
  }

  /// The present position, under `strides`.
  index_t offset(const dims& strides) const {
    index_t result = 0;
    for (int k = 0; k < rank(); ++k) result += position_[k] * strides[axes_[k].axis];
    return result;
  }

  /// The present position on an axis that was not merged.
  index_t index_on(int axis) const {
    for (int k = 0; k < rank(); ++k) {
      if (axes_[k].axis == axis) return position_[k];
    }
    return 0;
  }

 private:
  per_axis<walk_axis> axes_;
  dims position_;
};

}  // namespace weft::detail
