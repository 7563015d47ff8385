// The kernels that need a CPU's dot-product instructions.
#pragma once

#include "kernels/gemm/packed.hpp"

namespace weft::detail {

/// A run of one row of a, quantized to 8 bits.
struct segment {
  float scale;
  std::int32_t start;  ///< What its sums start from, to take off the bias of the weights
};

/// Rows of a, each cut into segments of `length` terms, a multiple of 8. None spans two groups of
/// the weights.
struct byte_rows {
  std::int8_t* terms;
  segment* segments;
  index_t length;
  index_t count;  ///< Segments in each row
};

struct byte_kernels {
  /// Fills `to` from the `a` of a product, times its `alpha`, with zeros past its depth.
  void (*quantize)(const byte_rows& to, const gemm_block<float>& product);
  /// The product's own a is not read. `b` starts a segment.
  void (*multiply)(const gemm_block<float>& product, const byte_rows& a, const panel_part& b);
};

/// Each kernel is null unless this CPU has its instruction, and is faster with it.
struct dot_kernels {
  /// `gemm_kernels::multiply`, where each float of a and b is really two terms in bfloat16.
  void (*multiply_pairs)(const gemm_block<float>&) = nullptr;
  index_t panel_columns = 0;
  byte_kernels int8 = {}, int4 = {};
};

dot_kernels dot_kernels_for(target_id target);

/// For tests: takes the bfloat16 instruction even on a CPU where it is slower than floats.
inline constinit bool takes_slow_dots = false;

}  // namespace weft::detail
