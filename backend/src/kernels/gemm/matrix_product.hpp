// One matrix product of any strides: blocks it for the caches and packs what the kernel cannot
// read.
#pragma once

#include "kernels/gemm/gemm.hpp"
#include "kernels/gemm/request.hpp"

namespace weft::detail {

/// Up to this many rows, dot products with a transposed b beat packing it.
inline constexpr index_t most_dot_rows = 4;

/// Whether dot products beat a register tile that is mostly empty.
constexpr bool is_narrow(index_t columns, index_t depth, index_t lanes) {
  constexpr index_t cost_of_summing_lanes = 12;
  return 4 * columns <= lanes && columns * (depth / lanes + cost_of_summing_lanes) < depth;
}

/// Which block of b a thread has packed. All zeros for none.
struct packing_key {
  std::array<index_t, 3> position;  ///< Matrix, row and column
  index_t depth;
  index_t columns;
};

template <class T>
class matrix_product {
 public:
  using request = product_request;

  /// Each b meets `rows` in all, and no request is larger than `columns` and `depth`. With
  /// `by_columns`, b is never packed: its columns are contiguous, and a has at most `most_dot_rows`
  /// rows.
  matrix_product(target_id target, dtype a_type, dtype b_type, T alpha, index_t rows,
                 index_t columns, index_t depth, bool by_columns);

  /// For an a that must be packed: packs it once for all blocks of b, if there are several.
  void keep_a(index_t rows);
  bool keeps_a() const { return kept_rows_ > 0; }

  void operator()(const request& product) const;

  /// Packs a whole b, as `packed_b` expects it.
  void pack_whole(T* panels, const block& b, std::byte* workspace) const;

  index_t panel_rows() const { return kernels_.panel_rows; }
  index_t panel_columns() const { return kernels_.panel_columns; }
  const gemm_kernels<T>& kernels() const { return kernels_; }
  bool by_dots() const { return by_dots_; }
  index_t block_depth() const { return block_depth_; }
  /// Whether a thread keeps every block that it has packed of one b.
  bool keeps_all() const { return kept_blocks_ > 1 || fits_one_block(); }
  index_t lanes() const { return kernels_.lanes; }
  index_t block_columns() const { return block_columns_; }
  bool fits_one_block() const { return columns_ <= block_columns_ && depth_ <= block_depth_; }

  index_t packed_elements() const { return round_up(columns_, panel_width_) * depth_; }
  index_t keys_bytes() const { return round_up(kept_blocks_ * index_t{sizeof(packing_key)}, 64); }
  index_t memo_bytes() const;
  index_t workspace_bytes() const;

 private:
  void import(const block& to, const block& from, dtype type, index_t rows, index_t columns,
              std::byte* workspace) const;
  void pack(T* panels, index_t panel_depth, const block& b, index_t depth, index_t columns,
            std::byte* workspace) const;
  const T* packed_block(const request& product, index_t k, index_t column,
                        const gemm_block<T>& part) const;
  bool gains_by_transposing(const request& product) const;
  void multiply_transposed(const request& product) const;
  void multiply_keeping_a(const request& product) const;
  bool is_compact(const request& product) const;
  gemm_block<T> part_of(const request& product, index_t k, index_t column, index_t columns) const;
  void run_block(const request& product, index_t k, index_t column, gemm_block<T> part) const;
  void run_rows(const request& product, index_t k, gemm_block<T> part,
                void (*kernel)(const gemm_block<T>&)) const;
  void stream(const request& product) const;

  target_id target_;
  gemm_kernels<T> kernels_;
  caller unrecorded_;  ///< For the steps within one call
  dtype a_type_;
  dtype b_type_;
  T alpha_;
  index_t columns_;
  index_t depth_;
  bool by_columns_;
  bool by_dots_;  ///< Also for a narrow b, whose panels are then single columns
  index_t panel_width_;
  index_t block_depth_;
  index_t block_columns_;
  index_t kept_blocks_ = 1;
  index_t kept_rows_ = 0;  ///< Of a
  index_t compact_bytes_;
};

}  // namespace weft::detail
