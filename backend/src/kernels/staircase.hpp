// Padding that starts at another place in each sample of a box. Under `causal`, a sample is a row.
#pragma once

#include <weft/element.hpp>

#include <algorithm>

namespace weft::detail {

struct staircase {
  /// The live extent of a sample, counted like the sample from the box's first index.
  index_t operator[](index_t sample) const {
    return std::clamp<index_t>((rises ? *lengths + sample : lengths[sample]) - start, 0, most);
  }

  /// For one that rises: the first sample's extent, which may lie outside the box.
  index_t first_length() const { return *lengths - start; }

  const index_t* lengths;  ///< From the box's first sample on
  bool rises;              ///< There is one length, and each sample has one more than the last
  index_t start;           ///< What to take off a length
  index_t most;
};

}  // namespace weft::detail
