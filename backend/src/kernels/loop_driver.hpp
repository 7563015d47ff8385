// Feeds a generated loop from memory of any layout.
//
// Loops take only long contiguous rows, which keeps them quick to compile. Everything else (short
// rows, transposes, odd strides) passes through small buffers here.
#pragma once

#include "kernels/caller.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/walk.hpp"

namespace weft::detail {

struct loop_operand {
  std::byte* data;
  const dims* strides;
  index_t element_bytes;
  bool opaque = false;      ///< The loop gets it as it is: a uniform input, or a statistic's states
  index_t flat_stride = 0;  ///< Along a flattened row. The driver finds it, unless this is opaque.

  // The driver's own notes.
  bool buffered = false;
  const std::byte* buffered_from = nullptr;

  index_t stride(walk_axis along) const { return (*strides)[along.axis]; }
};

/// A rough cost, which decides when threads pay.
inline double cycles_per_element(const loop_kernel& kernel) {
  return 0.2 + kernel.cost / static_cast<double>(kernel.lanes);
}

class loop_driver {
 public:
  /// One operand's buffer. Several fit L1 together.
  static constexpr index_t usual_buffer_bytes = 4096;

  static constexpr index_t workspace_bytes(index_t operands,
                                           index_t buffer_bytes = usual_buffer_bytes) {
    return operands * (buffer_bytes + index_t{sizeof(loop_pointer)});
  }

  /// The first `results` operands are written, and each may be the very memory of an input.
  loop_driver(const loop_kernel& kernel, const caller& call, std::span<loop_operand> operands,
              std::size_t results, std::byte* workspace, lookahead* ahead = nullptr,
              index_t buffer_bytes = usual_buffer_bytes);

  index_t lanes() const { return kernel_.lanes; }

  /// Runs the loop over a box that is not empty, in any order.
  void run(const dims& extent);

  /// Runs it with one row for each step on `rows`, made of all of `box` in row-major order. The box
  /// must fit a buffer.
  void run_flattened(const dims& box, walk_axis rows);

 private:
  struct piece {
    index_t row, column, rows, columns;
  };

  bool gains_by_flattening(walk_axis columns, walk outer) const;
  void run_short_rows(walk_axis columns, walk outer);
  void run_long_rows(walk_axis columns, walk outer);
  void run_plane(walk_axis rows, walk_axis columns);
  void call_on_piece(walk_axis rows, walk_axis columns, piece part);
  void call_flattened(const dims& box, walk_axis rows);
  void call_kernel(index_t rows, index_t columns, index_t filler = 0);

  template <class Visit>
  void for_each_position(walk& outer, const Visit& visit);
  void move(walk_axis along, index_t steps);
  void forget_unless(index_t rows, index_t columns);
  bool is_readable(std::size_t k, walk_axis columns) const;
  std::byte* buffer(std::size_t k) const {
    return workspace_ + static_cast<index_t>(k) * buffer_bytes_;
  }

  const loop_kernel& kernel_;
  const caller& call_;
  std::span<loop_operand> operands_;
  std::size_t results_;
  std::byte* workspace_;
  lookahead* ahead_;
  index_t buffer_bytes_;
  index_t capacity_;  ///< The elements of any operand that fit a buffer
  loop_pointer* pointers_;
  std::pair<index_t, index_t> buffered_shape_ = {};
};

}  // namespace weft::detail
