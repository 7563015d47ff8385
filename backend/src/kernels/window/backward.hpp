// The kernels that gradients of pooling and of depthwise convolution need. Each adds to `out`, and
// its columns lie side by side in every array.
#pragma once

#include "kernels/window/stencil.hpp"

namespace weft::detail {

struct backward_kernels {
  /// For one row, the sum over the taps of `in * weights`. Both are readable up to a whole vector.
  stencil_kernel add_products;
  /// For each window of `in`, the `weights` at the first of its largest taps, to the `out` there.
  stencil_kernel add_at_winners;
};

/// For float or double.
backward_kernels backward_kernels_for(target_id target, dtype type);

}  // namespace weft::detail
