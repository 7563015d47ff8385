// The register-blocked matrix product, on blocks that are already laid out for it.
//
// Every element of `multiply` is one chain of multiply-adds over the depth, in order. So its bits
// do not depend on how rows and columns are cut into tiles, blocks or registers.
#pragma once

#include "kernels/lookahead.hpp"

#include <weft/backend/abi/target.hpp>
#include <weft/element.hpp>

namespace weft::detail {

/// Sums restart after so many bytes of a row of a. Six such rows take a third of a 32 KiB L1, and
/// long sums do not drift. It is a constant so that bits do not depend on the cache.
inline constexpr index_t block_depth_bytes = 2048;

/// No target's register tile has more.
inline constexpr index_t most_tile_rows = 8;

/// An unpacked b is read this many rows at a time, few enough for the prefetcher to follow each.
inline constexpr index_t band_depth = 8;

/// Repeats the depth of a product, each time so many elements further on in a and in b.
struct depth_loop {
  index_t count = 1;
  index_t a_step = 0;
  index_t b_step = 0;
};

/// `c = alpha * (carry + a * b)`, plus the old `c` if `add`. Strides count elements.
template <class T>
struct gemm_block {
  index_t rows;
  index_t columns;
  index_t depth;
  const T* a;
  index_t a_stride;
  index_t a_depth_stride;  ///< For `dot`, 1
  const void* b;           ///< Of `T`, unless the kernel says otherwise
  index_t b_stride;        ///< From row to row; for `dot`, from column to column
  index_t b_panel_stride;  ///< From one panel of `panel_columns` to the next
  T* c;
  index_t c_stride;
  T alpha = 1;
  bool add = false;
  const T* carry = nullptr;  ///< Sums so far, or null for zeros
  index_t carry_stride = 0;
  lookahead* ahead = nullptr;
  bool cold = false;  ///< `a` and `c` are not in cache
  /// For `multiply`: the first row has only so many terms, and each row one more, up to `depth`.
  index_t first_depth = depth;
  /// For `multiply`, when the terms lie in several runs, as those of a window do.
  depth_loop outer = {}, inner = {};
};

template <class T>
struct gemm_kernels {
  /// Rows of `b` and `carry` must be readable up to a whole number of vectors.
  void (*multiply)(const gemm_block<T>&);
  /// For a `b` whose columns are contiguous, and no `carry`. It sums in another order.
  void (*dot)(const gemm_block<T>&);
  /// The same for a `b` of the type that the kernels were asked for, which widens in registers.
  void (*dot_in_place)(const gemm_block<T>&);
  /// Adds 1 or `band_depth` terms to the running sums in `c`, which are also the `carry` if there
  /// is one. For whole vectors of an unpacked `b` of that type, and without `alpha`.
  void (*extend)(const gemm_block<T>&);
  /// A product in each lane: each element of `a`, `b` and `c` is a run of `count`, one for each
  /// matrix. Strides count those runs, and only `alpha` of the settings applies.
  void (*multiply_across)(const gemm_block<T>&, index_t count);

  index_t lanes;
  index_t panel_rows;
  index_t panel_columns;
};

template <class T>
gemm_kernels<T> gemm_kernels_for(target_id target, dtype b_type = dtype_of<T>);

}  // namespace weft::detail
