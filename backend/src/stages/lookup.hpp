// Cuts the box of a gather or a scatter into the calls of its kernel.
#pragma once

#include "kernels/caller.hpp"
#include "kernels/walk.hpp"

namespace weft::detail {

/// Whether short rows of single elements should be taken down their columns. It pays sooner if the
/// rows share their indices.
inline bool gains_by_turning(const lookup_loop& rows, const lookup_loop& columns) {
  if (rows.table == 0) return false;  // Rows that add to the same entries must keep their order.
  constexpr index_t long_enough = 12;
  return columns.indices != 0 && rows.count >= long_enough &&
         columns.count < (rows.indices == 0 ? long_enough : long_enough / 2);
}

/// An array of a lookup, with its strides on the axes of a box.
struct lookup_array {
  std::byte* data;
  dims strides;
};

/// Calls `visit(lookup)` until the box is done. Elements that go with one entry of the table come
/// in row-major order.
void for_each_lookup(const dims& box, const lookup_array& plain, const lookup_array& table,
                     const lookup_array& indices, index_t entry_stride, index_t index_bytes,
                     const auto& visit) {
  walk outer = walk::over(box, plain.strides, table.strides, indices.strides);
  const auto next_loop = [&] {
    const walk_axis along = outer.take_innermost();
    if (along.extent == 1) return lookup_loop{};
    return lookup_loop{along.extent, plain.strides[along.axis], table.strides[along.axis],
                       indices.strides[along.axis]};
  };
  lookup_loop columns = next_loop(), rows = next_loop(), planes = next_loop();
  index_t band = columns.count;
  if (gains_by_turning(rows, columns)) {
    band = band_for(columns.count * planes.count);
    std::swap(rows, columns);
  }
  outer.for_each([&] {
    for (index_t first = 0; first < columns.count; first += band) {
      lookup_loop part = columns;
      part.count = std::min(band, columns.count - first);
      visit(lookup{plain.data + outer.offset(plain.strides) + first * part.plain,
                   table.data + outer.offset(table.strides) + first * part.table,
                   indices.data + outer.offset(indices.strides) + first * part.indices,
                   entry_stride, index_bytes, planes, rows, part});
    }
  });
}

}  // namespace weft::detail
