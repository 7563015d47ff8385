// Running totals down columns. Each column is one chain in order, carried in double or 64 bits, so
// its bits do not depend on its neighbours.
#pragma once

#include "kernels/copy/copy.hpp"

#include <weft/backend/abi/builder.hpp>

namespace weft::detail {

/// Repeats a scan, each time so many bytes further on in each array.
struct scan_planes {
  index_t count = 1;
  index_t x = 0;
  index_t factors = 0;
  index_t out = 0;
};

/// Whole vectors are used if the columns of `x` and `out` are side by side, and those of `factors`
/// too or all the same. `out` may be `x`.
struct scan_block {
  block x;
  block factors;
  block out;
  index_t steps;
  index_t columns;
  std::byte* totals;  ///< Eight bytes for each column to start from, which the kernel may change
  bool exclusive;
  /// If there are several, each starts from `totals`, which stay as they are.
  scan_planes planes = {};
};

using scan_kernel = void (*)(const scan_block&);

/// For float, double or a 64-bit integer.
scan_kernel scan_kernel_for(target_id target, scan_rule rule, dtype type);

}  // namespace weft::detail
