// Cuts the box of a gather or a scatter into the calls of its kernel.
#pragma once

#include "kernels/copy/copy.hpp"
#include "kernels/walk.hpp"

namespace weft::detail {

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
  const lookup_loop columns = next_loop(), rows = next_loop(), planes = next_loop();
  outer.for_each([&] {
    visit(lookup{plain.data + outer.offset(plain.strides), table.data + outer.offset(table.strides),
                 indices.data + outer.offset(indices.strides), entry_stride, index_bytes, planes,
                 rows, columns});
  });
}

}  // namespace weft::detail
