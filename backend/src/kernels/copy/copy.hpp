// Moves elements between strided layouts: copies, transposes and fills.
#pragma once

#include "kernels/staircase.hpp"

#include <weft/backend/abi/loop.hpp>

namespace weft::detail {

/// Two-dimensional memory. Strides are in bytes.
struct block {
  std::byte* data;
  index_t row_stride;
  index_t column_stride;

  block at(index_t row, index_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }

  block transposed() const { return {data, column_stride, row_stride}; }
};

template <class T>
T* typed(const block& at) {
  return reinterpret_cast<T*>(at.data);
}

/// Integers of 4 or 8 bytes, `stride` bytes apart.
struct index_run {
  const std::byte* data;
  index_t stride;
  index_t element_bytes;
};

/// Row k is row `indices[k]` of `table`, and then `k * drift` bytes on.
struct chosen_rows {
  block table;
  index_run indices;
  index_t drift = 0;
};

/// For each of `samples`, `steps.most` runs of `run` contiguous elements.
struct stepped_block {
  block runs;
  index_t samples;
  index_t run;
  staircase steps;
};

struct copy_kernels {
  /// Source strides of zero repeat an element.
  void (*copy)(const block& to, const block& from, index_t rows, index_t columns,
               index_t element_bytes);
  void (*gather)(const block& to, const chosen_rows& from, index_t rows, index_t columns,
                 index_t element_bytes);
  /// Adds rows in order. The table holds only `count` rows, from `first` on; others are skipped.
  void (*scatter)(const chosen_rows& to, index_t first, index_t count, const block& from,
                  index_t rows, index_t columns, dtype type);
  /// Fills each sample from its step on.
  void (*fill_steps)(const stepped_block& to, const void* element, index_t element_bytes);
  /// The largest index, with negative ones above all others.
  std::uint64_t (*largest)(const index_run& indices, index_t count);
};

const copy_kernels& copy_kernels_for(target_id target);

/// The loop that converts one element type to another. A type that is read as a wider one converts
/// only to that, which keeps the loops few.
loop_kernel conversion_kernel(target_id target, dtype to, dtype from);

}  // namespace weft::detail
