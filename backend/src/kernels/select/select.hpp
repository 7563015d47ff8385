// Finds the best elements of a row.
#pragma once

#include "kernels/copy/copy.hpp"

namespace weft::detail {

/// An element that may be among the best. A lower `rank` is better, and then a lower `position`.
struct candidate {
  bool operator<(const candidate& other) const {
    return rank != other.rank ? rank < other.rank : position < other.position;
  }

  index_t rank;
  index_t position;
};

/// How many candidates there must be room for, to choose `k` of `length`.
constexpr index_t candidates_for(index_t k, index_t length) {
  return std::min(std::max<index_t>(2 * k, 32), length);
}

/// Moves the best `k` of `count` to the front, with the worst of them last, or all `in_order`.
void keep_best(candidate* first, index_t k, index_t count, bool in_order);

enum class ranking {
  largest,   ///< NaN comes first
  smallest,  ///< NaN comes last
  nan_or_smallest,
};

/// Each row of `x` is searched, and its best `k` go to the same row of the others, in order.
struct selection {
  block x;
  block values;
  block positions;  ///< Of int64
  index_t rows;
  index_t length;
  index_t k;  ///< From 1 to `length`
  ranking order;
  candidate* room;
};

using select_kernel = void (*)(const selection&);

struct select_kernels {
  /// Vectors run along a row, if it is contiguous.
  select_kernel along;
  /// Vectors run across the rows, which lie side by side in `x`. It reads them `k` times.
  select_kernel across;
};

/// For any type that arithmetic is done in.
select_kernels select_kernels_for(target_id target, dtype type);

}  // namespace weft::detail
