// Sequences of unequal length in one batch.
#pragma once

#include "harness/buffer.hpp"

namespace bench {

struct padding {
  /// If `padded`, the lengths are spread over 1 to `steps`, so about half the steps are live.
  padding(index_t batch, index_t step_count, bool padded) : steps(step_count), lengths(batch) {
    for (index_t b = 0; b < batch; ++b) {
      lengths[b] = static_cast<int>(padded ? 1 + (37 * b + steps / 2) % steps : steps);
    }
  }

  index_t batch() const { return lengths.size(); }

  /// Whether this row of a [batch * steps, ...] array is data.
  bool live(index_t row) const { return row % steps < lengths[row / steps]; }

  index_t steps;
  buffer<int> lengths;
};

}  // namespace bench
