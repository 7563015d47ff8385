// The kernels that write and read packed matrices, and multiply by them.
#pragma once

#include "kernels/copy/copy.hpp"
#include "kernels/gemm/gemm.hpp"

#include <weft/backend/abi/packed.hpp>

namespace weft::detail {

/// `count` terms from `first` on, in `columns` columns of one panel.
struct panel_part {
  packed_panel panel;
  index_t first;
  index_t count;
  index_t columns;
};

/// For one format. The blocks have contiguous rows of the matrix's `type()`.
struct packed_kernels {
  /// The part starts a word or, if it is quantized, is whole groups. False if a term to be
  /// quantized is not finite.
  bool (*encode)(const panel_part& to, const block& from);
  void (*widen)(const block& to, const panel_part& from);
  /// Gives the bits that `gemm_kernels::multiply` gives for the widened part, and reads memory
  /// ahead. For few rows: each weight is widened in registers, once for every four. Not for
  /// doubles.
  void (*multiply)(const gemm_block<float>& product, const panel_part& b);
};

packed_kernels packed_kernels_for(target_id target, weight_format format);

}  // namespace weft::detail
