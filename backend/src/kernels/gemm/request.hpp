// One matrix product of a stage's task.
#pragma once

#include "kernels/caller.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/loop_driver.hpp"

#include <array>

namespace weft::detail {

struct product_request {
  index_t rows;
  index_t columns;
  index_t depth;
  block a;
  block b;
  block c;  ///< Its rows are contiguous
  bool add;
  index_t first_depth = depth;  ///< As in `gemm_block`; not for a product `by_dots`
  /// The whole of b's matrix, if that is packed already.
  std::byte* packed_b = nullptr;
  std::array<index_t, 3> b_position = {};  ///< Matrix, row and column: tells one b from another
  std::byte* workspace;
  std::byte* memo;  ///< A key for each block that is kept, and then their panels
  lookahead* ahead;
  caller call;
};

/// The workspace that `convert_block` needs.
inline constexpr index_t conversion_bytes = round_up(loop_driver::workspace_bytes(2), 64);

/// Copies a block now, from one real type to another. One of them is float, or they are equal.
inline void convert_block(target_id target, const block& to, dtype to_type, const block& from,
                          dtype from_type, index_t rows, index_t columns, std::byte* workspace) {
  const caller unrecorded(target);
  if (to_type == from_type) return unrecorded.copy(to, from, rows, columns, size_of(to_type));
  const dims to_strides(std::array{to.row_stride, to.column_stride});
  const dims from_strides(std::array{from.row_stride, from.column_stride});
  std::array operands{loop_operand{to.data, &to_strides, size_of(to_type)},
                      loop_operand{from.data, &from_strides, size_of(from_type)}};
  const loop_kernel kernel = conversion_kernel(target, to_type, from_type);
  loop_driver(kernel, unrecorded, operands, 1, workspace).run(std::array{rows, columns});
}

template <class T>
block dense(T* data, index_t row_elements) {
  return {reinterpret_cast<std::byte*>(data), row_elements * index_t{sizeof(T)}, sizeof(T)};
}

}  // namespace weft::detail
