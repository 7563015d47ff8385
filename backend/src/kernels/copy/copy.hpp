// Moves elements between strided layouts: copies, transposes and fills.
#pragma once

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

/// Source strides of zero repeat an element.
using block_copier = void (*)(const block& to, const block& from, index_t rows, index_t columns,
                              index_t element_bytes);

block_copier block_copier_for(target_id target);

/// The loop that converts one element type to another. A type that is read as a wider one converts
/// only to that, which keeps the loops few.
loop_kernel conversion_kernel(target_id target, dtype to, dtype from);

}  // namespace weft::detail
