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

/// One loop of a `lookup`, with the bytes that each step moves in each array.
struct lookup_loop {
  index_t count = 1;
  index_t plain = 0;
  index_t table = 0;
  index_t indices = 0;
};

/// Pairs each element of a plain array with the entry of a table that an index names.
struct lookup {
  std::byte* plain;
  std::byte* table;
  const std::byte* indices;
  index_t entry_stride;
  index_t index_bytes;  ///< 4 or 8
  lookup_loop planes, rows, columns;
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
  void (*gather)(const lookup& pairs, index_t element_bytes);
  /// Adds to the table, in order. That holds only `count` entries, from `first` on; others are
  /// skipped, which is quick only if it `is_part`.
  void (*scatter)(const lookup& pairs, index_t first, index_t count, bool is_part, dtype type);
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
