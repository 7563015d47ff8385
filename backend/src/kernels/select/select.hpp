// Finds the best elements of a row.
#pragma once

#include <weft/backend/abi/shape.hpp>
#include <weft/backend/abi/target.hpp>

namespace weft::detail {

/// An element that may be among the best. A lower `rank` is better, and then a lower `position`.
struct candidate {
  bool operator<(const candidate& other) const {
    return rank != other.rank ? rank < other.rank : position < other.position;
  }

  std::uint64_t rank;
  index_t position;
};

/// How many candidates there must be room for, to choose `k` of `length`.
constexpr index_t candidates_for(index_t k, index_t length) {
  return std::min(std::max<index_t>(2 * k, 32), length);
}

/// Moves the best `k` of `count` to the front, with the worst of them last.
void keep_best(candidate* first, index_t k, index_t count, bool in_order);

/// The stride is in bytes.
struct selection {
  const std::byte* row;
  index_t stride;
  index_t length;
  index_t k;  ///< From 1 to `length`
  bool largest;
};

/// Leaves the best `k` at the start of `best`, in order. NaN counts as the largest.
using select_kernel = void (*)(const selection&, candidate* best);

/// For any type that arithmetic is done in.
select_kernel select_kernel_for(target_id target, dtype type);

}  // namespace weft::detail
