// Cuts a box into the calls that a generated loop accepts.
#include "kernels/loop_driver.hpp"

#include <optional>

namespace weft::detail {
namespace {

// A transposed operand is read in blocks with this many rows: one cache line of floats.
constexpr index_t transposed_rows = 16;

// Starting a row costs about as much as a vector or two. From this many on, that hardly shows.
constexpr index_t vectors_in_a_long_row = 8;

// A buffer that serves this many rows costs little to fill.
constexpr index_t rows_worth_a_buffer = 8;

/// The one stride at which `strides` go through `box` in row-major order, if there is one.
std::optional<index_t> single_stride(const dims& box, const dims& strides) {
  walk axes = walk::over(box, strides);
  if (axes.rank() > 1) return std::nullopt;
  return strides[axes.take_innermost().axis];
}

}  // namespace

loop_driver::loop_driver(const loop_kernel& kernel, const caller& call,
                         std::span<loop_operand> operands, std::size_t results,
                         std::byte* workspace, lookahead* ahead, index_t buffer_bytes)
    : kernel_(kernel),
      call_(call),
      operands_(operands),
      results_(results),
      workspace_(workspace),
      ahead_(ahead),
      buffer_bytes_(buffer_bytes),
      pointers_(reinterpret_cast<loop_pointer*>(buffer(operands.size()))) {
  const auto is_wide = [](const loop_operand& each) {
    return !each.opaque && each.element_bytes > 4;
  };
  capacity_ = std::ranges::any_of(operands, is_wide) ? buffer_bytes / 8 : buffer_bytes / 4;
}

void loop_driver::run(const dims& extent) {
  walk outer(extent, [&](int axis, walk_axis inner) {
    return std::ranges::all_of(operands_, [&](const loop_operand& each) {
      return walk::joins(*each.strides, axis, inner);
    });
  });
  const loop_operand& first = operands_[0];
  const walk_axis columns = outer.take_best(
      [&](walk_axis along) { return first.stride(along) == first.element_bytes ? 2 : 1; });
  if (columns.extent < kernel_.lanes || gains_by_flattening(columns, outer)) {
    run_short_rows(columns, outer);
  } else {
    run_long_rows(columns, outer);
  }
}

/// Whether rows of a few vectors should rather be laid end to end.
bool loop_driver::gains_by_flattening(walk_axis columns, walk outer) const {
  if (columns.extent >= vectors_in_a_long_row * kernel_.lanes || outer.rank() == 0) return false;
  const walk_axis groups = outer.take_innermost();
  const walk_axis rows = outer.take_innermost();
  const auto continues = [&](const loop_operand& each) {
    return groups.axis < columns.axis && walk::joins(*each.strides, groups.axis, columns);
  };
  if (!continues(operands_[0])) return false;
  // The last vector of a row overlaps the one before, which wastes much of a short one.
  if (columns.extent < 2 * kernel_.lanes && columns.extent != kernel_.lanes) return true;
  return rows.extent >= rows_worth_a_buffer &&
         std::ranges::all_of(operands_, [&](const loop_operand& each) {
           return continues(each) || each.stride(rows) == 0;
         });
}

/// Lays the short rows of the next axis end to end, and if that is still little, of the one after.
void loop_driver::run_short_rows(walk_axis columns, walk outer) {
  dims box(operands_[0].strides->rank(), 1);
  const auto take = [&](walk_axis along, index_t count) {
    if (along.extent > 1) box[along.axis] = count;
  };
  take(columns, columns.extent);
  walk_axis groups = outer.take_innermost();
  while (outer.rank() > 0 && volume(box) * groups.extent < vectors_in_a_long_row * kernel_.lanes) {
    take(groups, groups.extent);
    groups = outer.take_innermost();
  }
  // A multiple of the lanes, if so many fit, makes whole vectors of all but the last call.
  const index_t most = std::max<index_t>(capacity_ / volume(box), 1);
  const index_t step = most < kernel_.lanes ? most : most / kernel_.lanes * kernel_.lanes;
  const walk_axis rows = outer.take_innermost();
  for_each_position(outer, [&] {
    for (index_t done = 0; done < groups.extent; done += step) {
      take(groups, std::min(step, groups.extent - done));
      run_flattened(box, rows);
      move(groups, step);
    }
    move(groups, -round_up(groups.extent, step));
  });
}

void loop_driver::run_flattened(const dims& box, walk_axis rows) {
  const index_t count = volume(box);
  const bool is_short = count < kernel_.lanes;
  index_t step = is_short ? 1 : rows.extent;
  for (std::size_t k = 0; k < operands_.size(); ++k) {
    loop_operand& each = operands_[k];
    if (!each.opaque) each.flat_stride = single_stride(box, *each.strides).value_or(-1);
    const bool is_whole = each.flat_stride == each.element_bytes && !is_short;
    each.buffered = !each.opaque && !is_whole && (k < results_ || each.flat_stride != 0);
    if (each.buffered && each.stride(rows) != 0) step = std::min(step, capacity_ / count);
  }
  for (index_t done = 0; done < rows.extent; done += step) {
    call_flattened(box, {rows.axis, std::min(step, rows.extent - done)});
    move(rows, step);
  }
  move(rows, -round_up(rows.extent, step));
}

void loop_driver::call_flattened(const dims& box, walk_axis rows) {
  const index_t count = volume(box);
  const index_t filler = std::max<index_t>(kernel_.lanes - count, 0);
  forget_unless(rows.extent, -count);
  const auto copy = [&](std::size_t k, bool outwards) {
    const loop_operand& each = operands_[k];
    dims extent = box;
    dims strides = dense_strides(box, each.element_bytes);
    if (rows.extent > 1 && each.stride(rows) != 0) {
      extent[rows.axis] = rows.extent;
      strides[rows.axis] = count * each.element_bytes;
    }
    std::byte* const held = buffer(k) + filler * each.element_bytes;
    if (outwards)
      return call_.copy_box(extent, each.data, *each.strides, held, strides, each.element_bytes);
    call_.copy_box(extent, held, strides, each.data, *each.strides, each.element_bytes);
    // Spare lanes repeat a real element, since a user's function will see them.
    if (filler > 0)
      call_.copy({buffer(k), 0, each.element_bytes}, {held, 0, 0}, 1, filler, each.element_bytes);
  };
  for (std::size_t k = 0; k < operands_.size(); ++k) {
    loop_operand& each = operands_[k];
    pointers_[k] = {each.data, each.stride(rows), each.flat_stride};
    if (!each.buffered) continue;
    pointers_[k] = {buffer(k), each.stride(rows) == 0 ? 0 : count * each.element_bytes,
                    each.element_bytes};
    if (k >= results_ && std::exchange(each.buffered_from, each.data) != each.data) copy(k, false);
  }
  call_kernel(rows.extent, count + filler, filler);
  for (std::size_t k = 0; k < results_; ++k) {
    if (operands_[k].buffered) copy(k, true);
  }
}

void loop_driver::run_long_rows(walk_axis columns, walk outer) {
  // Rows should be many, and run along the contiguous axis of any transposed operand.
  const index_t enough = ceil_div(capacity_, columns.extent);
  const walk_axis rows = outer.take_best([&](walk_axis along) {
    const auto is_transposed = [&](const loop_operand& each) {
      return each.stride(along) == each.element_bytes &&
             std::abs(each.stride(columns)) > each.element_bytes;
    };
    return std::min(along.extent, enough) +
           enough * std::ranges::count_if(operands_, is_transposed);
  });
  for (std::size_t k = 0; k < operands_.size(); ++k)
    operands_[k].buffered = !is_readable(k, columns);
  for_each_position(outer, [&] { run_plane(rows, columns); });
}

void loop_driver::run_plane(walk_axis rows, walk_axis columns) {
  const index_t lanes = kernel_.lanes;
  index_t row_step = rows.extent;
  index_t column_step = columns.extent;
  if (std::ranges::any_of(operands_, &loop_operand::buffered)) {
    // Leaves room for the last piece to take a remainder that is shorter than a vector.
    row_step = std::min({row_step, transposed_rows, capacity_ / (2 * lanes)});
    column_step = (capacity_ / row_step - lanes + 1) / lanes * lanes;
  }
  for (index_t row = 0; row < rows.extent; row += row_step) {
    for (index_t column = 0, width = 0; column < columns.extent; column += width) {
      const index_t left = columns.extent - column;
      width = left < column_step + lanes ? left : column_step;
      call_on_piece(rows, columns, {row, column, std::min(row_step, rows.extent - row), width});
    }
  }
}

void loop_driver::call_on_piece(walk_axis rows, walk_axis columns, piece part) {
  forget_unless(part.rows, part.columns);
  const auto own = [&](std::size_t k) {
    const loop_operand& each = operands_[k];
    return block{each.data, each.stride(rows), each.stride(columns)}.at(part.row, part.column);
  };
  const auto held = [&](std::size_t k) {
    const index_t size = operands_[k].element_bytes;
    return block{buffer(k), operands_[k].stride(rows) == 0 ? 0 : part.columns * size, size};
  };
  for (std::size_t k = 0; k < operands_.size(); ++k) {
    loop_operand& each = operands_[k];
    const block at = each.buffered ? held(k) : own(k);
    pointers_[k] = {at.data, at.row_stride, at.column_stride};
    if (k < results_ || !each.buffered ||
        std::exchange(each.buffered_from, own(k).data) == own(k).data)
      continue;
    call_.copy(at, own(k), at.row_stride == 0 ? 1 : part.rows, part.columns, each.element_bytes);
  }
  call_kernel(part.rows, part.columns);
  for (std::size_t k = 0; k < results_; ++k) {
    if (!operands_[k].buffered) continue;
    call_.copy(own(k), held(k), part.rows, part.columns, operands_[k].element_bytes);
  }
}

void loop_driver::call_kernel(index_t rows, index_t columns, index_t filler) {
  loop_call arguments{rows, columns, pointers_, filler};
  if (ahead_ != nullptr) {
    arguments.ahead =
        plan_prefetches(ahead_, rows * columns, rows * ceil_div(columns, kernel_.lanes));
  }
  call_.loop(kernel_.run, arguments, operands_.size());
}

/// Moves the operands to each position of `outer` in turn, and then back.
template <class Visit>
void loop_driver::for_each_position(walk& outer, const Visit& visit) {
  if (outer.rank() == 0) return visit();
  walk inner = outer;
  const walk_axis along = inner.take_outermost();
  for (index_t k = 0; k < along.extent; ++k, move(along, 1)) for_each_position(inner, visit);
  move(along, -along.extent);
}

void loop_driver::move(walk_axis along, index_t steps) {
  for (loop_operand& each : operands_) each.data += steps * each.stride(along);
}

/// A buffer is filled again only if its source has moved, or the calls have changed shape.
void loop_driver::forget_unless(index_t rows, index_t columns) {
  if (std::exchange(buffered_shape_, {rows, columns}) == std::pair{rows, columns}) return;
  for (loop_operand& each : operands_) each.buffered_from = nullptr;
}

bool loop_driver::is_readable(std::size_t k, walk_axis columns) const {
  const index_t stride = operands_[k].stride(columns);
  return stride == operands_[k].element_bytes || (k >= results_ && stride == 0);
}

}  // namespace weft::detail
