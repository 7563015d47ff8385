// Cuts a box into the calls that a generated loop accepts.
#include "kernels/loop_driver.hpp"

#include "kernels/walk.hpp"

namespace weft::detail {
namespace {

constexpr index_t buffer_elements = loop_buffer_bytes / 8;

// A transposed operand is read in blocks with this many rows: one cache line of floats.
constexpr index_t transposed_rows = 16;

bool is_one_element(const block& rows) { return rows.row_stride == 0 && rows.column_stride == 0; }

/// Runs a loop over two-dimensional blocks, given by each operand's `rows`.
class block_driver {
 public:
  block_driver(const loop_kernel& kernel, const caller& call, std::span<loop_operand> operands,
               std::byte* workspace, bool by_rows, lookahead* ahead)
      : kernel_(kernel),
        by_rows_(by_rows),
        ahead_(ahead),
        call_(call),
        operands_(operands),
        buffers_(workspace),
        inputs_(reinterpret_cast<loop_input*>(buffer(operands.size()))) {}

  /// Runs `layers.extent` blocks, each a step on that axis after the last.
  void run(walk_axis layers, index_t rows, index_t columns) {
    const bool direct = aim_directly(columns);
    for (index_t layer = 1;; ++layer) {
      if (direct) {
        call_long_kernel(rows, columns, operands_[0].rows);
      } else {
        run_buffered(rows, columns);
      }
      if (layer == layers.extent) return;
      for (loop_operand& each : operands_) each.rows.data += (*each.strides)[layers.axis];
      for (std::size_t k = 1; direct && k < operands_.size(); ++k)
        inputs_[k - 1].data = operands_[k].rows.data;
    }
  }

 private:
  /// The overlapping last vector would read what the one before it has just written.
  index_t unsafe_tail(index_t columns) const {
    const bool in_place = std::ranges::any_of(operands_.subspan(1), [&](const loop_operand& each) {
      return each.rows.data == operands_[0].rows.data;
    });
    return in_place ? columns % kernel_.lanes : 0;
  }

  /// Points the loop straight at the operands, if it can take them as they are.
  bool aim_directly(index_t columns) {
    const auto is_readable = [&](const loop_operand& each) {
      return each.rows.column_stride == each.element_bytes || is_scalar(each);
    };
    if (columns < kernel_.lanes || !std::ranges::all_of(operands_, is_readable)) return false;
    for (std::size_t k = 1; k < operands_.size(); ++k) {
      const block& from = operands_[k].rows;
      inputs_[k - 1] = {from.data, from.row_stride, from.column_stride};
    }
    return unsafe_tail(columns) == 0;
  }

  void run_buffered(index_t rows, index_t columns) {
    const index_t tail = columns < kernel_.lanes ? columns : unsafe_tail(columns);
    if (tail < columns) run_long(rows, columns - tail);
    if (tail > 0) run_short(rows, columns - tail, tail);
  }

  std::byte* buffer(std::size_t operand) const {
    return buffers_ + static_cast<index_t>(operand) * loop_buffer_bytes;
  }

  /// Whether the loop for long rows reads just one element of each row.
  bool is_scalar(const loop_operand& input) const {
    return input.kind == input_kind::uniform || (by_rows_ && input.kind == input_kind::grouped);
  }

  void call_long_kernel(index_t rows, index_t columns, const block& to) const {
    loop_call arguments{rows, columns, to.data, to.row_stride, inputs_};
    if (ahead_ != nullptr) {
      arguments.ahead =
          plan_prefetches(ahead_, rows * columns, rows * ceil_div(columns, kernel_.lanes));
    }
    call_.loop(by_rows_ ? kernel_.run_by_rows : kernel_.run, arguments, operands_.size() - 1);
  }

  /// The operand's buffer as rows of `columns` elements, end to end.
  block packed(std::size_t operand, index_t columns) const {
    const index_t size = operands_[operand].element_bytes;
    return {buffer(operand), columns * size, size};
  }

  /// Copies into the operand's buffer, unless the call before has left the same elements there.
  block buffered(std::size_t operand, const block& from, index_t rows, index_t columns) {
    loop_operand& input = operands_[operand];
    const block to = packed(operand, columns);
    if (input.buffered_from != from.data) call_.copy(to, from, rows, columns, input.element_bytes);
    input.buffered_from = from.data;
    return to;
  }

  /// Forgets what the buffers hold when the calls change shape.
  void expect(index_t rows, index_t columns) {
    if (rows == last_rows_ && columns == last_columns_) return;
    for (loop_operand& each : operands_) each.buffered_from = nullptr;
    last_rows_ = rows;
    last_columns_ = columns;
  }

  void run_long(index_t rows, index_t columns) {
    index_t row_step = rows;
    index_t column_step = columns;
    for (const loop_operand& each : operands_) {
      if (each.rows.column_stride == each.element_bytes || is_one_element(each.rows) ||
          is_scalar(each))
        continue;
      row_step = std::min(row_step, buffer_elements / kernel_.lanes);
      if (each.rows.column_stride == 0) continue;
      // Leaves room for the last block to take a remainder that is shorter than a vector.
      row_step = std::min({row_step, transposed_rows, buffer_elements / (2 * kernel_.lanes)});
      column_step =
          (buffer_elements / row_step - kernel_.lanes + 1) / kernel_.lanes * kernel_.lanes;
    }
    for (index_t row = 0; row < rows; row += row_step) {
      for (index_t column = 0, width = 0; column < columns; column += width) {
        width = columns - column < column_step + kernel_.lanes ? columns - column : column_step;
        call_long(row, column, std::min(row_step, rows - row), width);
      }
    }
  }

  void call_long(index_t row, index_t column, index_t rows, index_t columns) {
    expect(rows, columns);
    for (std::size_t k = 1; k < operands_.size(); ++k) {
      block from = operands_[k].rows.at(row, column);
      const bool repeats = from.column_stride == 0;
      if (from.column_stride != operands_[k].element_bytes && !is_scalar(operands_[k])) {
        const bool same_rows = from.row_stride == 0;
        from = buffered(k, from, same_rows ? 1 : rows, repeats ? kernel_.lanes : columns);
        if (same_rows) from.row_stride = 0;
      }
      inputs_[k - 1] = {from.data, from.row_stride, repeats ? 0 : operands_[k].element_bytes};
    }
    const block to = operands_[0].rows.at(row, column);
    const bool direct = to.column_stride == operands_[0].element_bytes;
    const block written = direct ? to : packed(0, columns);
    call_long_kernel(rows, columns, written);
    if (!direct) call_.copy(to, written, rows, columns, operands_[0].element_bytes);
  }

  /// Lays rows shorter than a vector end to end.
  void run_short(index_t rows, index_t column, index_t columns) {
    // A multiple of the lanes, if that many rows fit, makes whole vectors of all but the last call.
    const index_t most = buffer_elements / columns;
    const index_t row_step = most < kernel_.lanes ? most : most / kernel_.lanes * kernel_.lanes;
    for (index_t row = 0; row < rows; row += row_step) {
      call_short(row, column, std::min(row_step, rows - row), columns);
    }
  }

  void call_short(index_t row, index_t column, index_t rows, index_t columns) {
    expect(rows, columns);
    const index_t count = rows * columns;
    const auto is_flat = [&](std::size_t k) {
      const block& at = operands_[k].rows;
      return count % kernel_.lanes == 0 && at.column_stride == operands_[k].element_bytes &&
             at.row_stride == columns * at.column_stride;
    };
    for (std::size_t k = 1; k < operands_.size(); ++k) {
      block from = operands_[k].rows.at(row, column);
      const bool uniform = operands_[k].kind == input_kind::uniform;
      if (!is_flat(k) && !uniform) from = buffered(k, from, rows, columns);
      if (count < kernel_.lanes && !uniform) {
        // Spare lanes repeat a real element, since a user's function will see them.
        call_.copy(from.at(0, count), {from.data, 0, 0}, 1, kernel_.lanes - count,
                   from.column_stride);
      }
      inputs_[k - 1] = {from.data, 0, operands_[k].element_bytes};
    }
    const block to = operands_[0].rows.at(row, column);
    const block written = is_flat(0) ? to : packed(0, columns);
    call_.loop(kernel_.run, {1, std::max(count, kernel_.lanes), written.data, 0, inputs_},
               operands_.size() - 1);
    if (!is_flat(0)) call_.copy(to, written, rows, columns, operands_[0].element_bytes);
  }

  const loop_kernel& kernel_;
  bool by_rows_;
  lookahead* ahead_;
  const caller& call_;
  std::span<loop_operand> operands_;
  std::byte* buffers_;
  loop_input* inputs_;
  index_t last_rows_ = 0;
  index_t last_columns_ = 0;
};

}  // namespace

void drive_loop(const loop_kernel& kernel, const caller& call, const dims& extent,
                std::span<loop_operand> operands, std::byte* workspace, lookahead* ahead) {
  walk outer(extent, [&](int axis, walk_axis inner) {
    return std::ranges::all_of(operands, [&](const loop_operand& each) {
      return walk::joins(*each.strides, axis, inner);
    });
  });

  const walk_axis columns = outer.take_best([&](walk_axis along) {
    return 1 + ((*operands[0].strides)[along.axis] == operands[0].element_bytes ? 1 : 0);
  });
  // Rows should be many, and run along the contiguous axis of any transposed operand.
  const auto transposed_operands = [&](walk_axis along) {
    return std::ranges::count_if(operands, [&](const loop_operand& each) {
      const dims& strides = *each.strides;
      return strides[along.axis] == each.element_bytes &&
             std::abs(strides[columns.axis]) > each.element_bytes;
    });
  };
  const walk_axis rows = outer.take_best([&](walk_axis along) {
    const index_t enough = ceil_div(buffer_elements, columns.extent);
    return std::min(along.extent, enough) + enough * transposed_operands(along);
  });

  const bool by_rows =
      kernel.run_by_rows != nullptr &&
      std::ranges::none_of(operands, [&](const loop_operand& each) {
        return each.kind == input_kind::grouped && (*each.strides)[columns.axis] != 0;
      });
  const walk_axis layers = outer.take_innermost();
  block_driver driver(kernel, call, operands, workspace, by_rows, ahead);
  outer.for_each([&] {
    for (loop_operand& each : operands) {
      const dims& strides = *each.strides;
      each.rows = {each.data + outer.offset(strides), strides[rows.axis], strides[columns.axis]};
    }
    driver.run(layers, rows.extent, columns.extent);
  });
}

}  // namespace weft::detail
