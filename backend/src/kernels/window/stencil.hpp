// Combines the taps of windows, channel by channel: the kernel of pooling and of depthwise
// convolution. Taps are taken in order, so the bits do not depend on which axis fills the vectors.
#pragma once

#include "kernels/lookahead.hpp"

#include <weft/backend/abi/target.hpp>
#include <weft/backend/abi/window.hpp>

namespace weft::detail {

/// One level of a stencil's loops, with the bytes that each step moves in each array.
struct stencil_loop {
  index_t count = 1;
  index_t in = 0;
  index_t out = 0;
  index_t weights = 0;
};

/// Windows that all have the same taps within the image.
struct stencil_block {
  const std::byte* in;
  std::byte* out;
  const std::byte* weights;
  stencil_loop planes;
  stencil_loop rows;  ///< They share their weights
  stencil_loop columns;
  std::array<stencil_loop, max_spatial_axes> taps;
  double divisor;  ///< Of a mean
  lookahead* ahead;
};

using stencil_kernel = void (*)(const stencil_block&);

/// For float or double.
stencil_kernel stencil_kernel_for(target_id target, window_rule rule, dtype type);

}  // namespace weft::detail
