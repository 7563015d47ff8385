// One matrix product whose b is read as packed panels, so that it stays narrow in memory.
#pragma once

#include "kernels/gemm/dots.hpp"
#include "kernels/gemm/request.hpp"

#include <weft/backend/abi/precision.hpp>

namespace weft::detail {

/// Up to this many rows, widening each weight in registers beats widening a panel in cache.
inline constexpr index_t most_streaming_rows = 16;

class packed_product {
 public:
  /// Rows that pay for widening or encoding a panel. So many of a are converted at a time.
  static constexpr index_t rows_at_a_time = 510;

  enum class arithmetic {
    exact,  ///< The bits are those of `matrix_product`
    pairs,  ///< Both operands in bfloat16
    bytes,  ///< Both in 8 bits or fewer
  };

  /// The fastest that a precision allows.
  static arithmetic arithmetic_for(target_id target, const packed_matrix& b, precision allowed);

  /// `b` has no data: each request has that or, for `pairs`, may have a plain b of `b_type`. Each b
  /// meets `rows` in all, of its own `type()`.
  packed_product(target_id target, const packed_matrix& b, dtype b_type, arithmetic method,
                 double alpha, index_t rows);

  /// Its part of b starts a panel, at a multiple of `block_depth()`.
  void operator()(const product_request& product) const;

  /// Packs a whole b of `b_type`, which must not be quantized.
  void pack_whole(std::byte* to, const block& b, std::byte* workspace) const;

  index_t block_depth() const { return block_depth_bytes / size_; }
  index_t workspace_bytes() const {
    return conversion_bytes + panel_bytes_ + copy_bytes_ + narrow_bytes_;
  }
  index_t matrix_bytes() const { return round_up(b_.bytes() + packed_slack_bytes, 64); }
  /// A rough time for each multiply-add.
  double cycles() const;

 private:
  struct chunk;

  void multiply_chunk(const product_request& product) const;
  void for_each_panel(const product_request& product, chunk& each, const auto& multiply) const;
  template <class T>
  void multiply_exactly(const chunk& each) const;
  void multiply_pairs(const chunk& each) const;
  void encode(const packed_matrix& to, const block& b, index_t depth, index_t columns,
              std::byte* workspace) const;
  /// How deep a chunk of so many rows is.
  index_t span_for(index_t rows) const;

  target_id target_;
  packed_matrix b_;
  dtype b_type_;
  arithmetic method_;
  double alpha_;
  index_t rows_;
  index_t size_;  ///< Of an element of a and c
  index_t segment_length_;
  packed_kernels kernels_;
  dot_kernels dots_;

  // The parts of the workspace
  index_t panel_bytes_;   ///< One block of a panel, widened or encoded
  index_t copy_bytes_;    ///< A chunk of a, if its rows are not contiguous
  index_t narrow_bytes_;  ///< A chunk of a as pairs or bytes
};

}  // namespace weft::detail
