// Cuts groups into cells, and writes what becomes of each.
#include "stages/cells.hpp"

#include <bit>

namespace weft::detail {
namespace {

// Cells are read by columns when a vector can be filled with them, and when there are enough rows
// to pay for merging the columns of each group.
constexpr index_t least_columns = 8;
constexpr index_t widest_group_by_columns = 64;
constexpr index_t max_cell_rows = 256;

// A small group with shorter rows would not fill vectors by itself.
constexpr index_t shortest_row = 16;

// A run of this many elements pays for a state of its own.
constexpr index_t long_run = 1024;

bool reads_by_columns(const dims& shape, const dims& group) {
  if (shape.rank() < 2 || group.back() == shape.back()) return false;
  index_t columns = shape.back();
  for (int axis = shape.rank() - 2; axis > 0 && group[axis] * group.back() == 1; --axis)
    columns *= shape[axis];
  if (columns < least_columns) return false;
  const index_t rows = volume(group) / group.back();
  return group.back() == 1 ? rows > 1
                           : rows >= least_columns && group.back() <= widest_group_by_columns;
}

}  // namespace

cell_layout::cell_layout(const dims& shape, const grouping& groups, const per_axis<limit>& padding,
                         const statistic& what)
    : domain(shape), group(groups.widths) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (group[axis] != grouping::whole) continue;
    empty = empty || shape[axis] == 0;
    group[axis] = domain[axis] = std::max<index_t>(shape[axis], 1);
  }
  const bool is_small = !what.sums_in_float && shape.rank() > 0 && group.back() < shortest_row &&
                        volume(group) <= max_cell_rows;
  by_columns = is_small || reads_by_columns(domain, group);
  if (by_columns && !is_small) width = group.back();

  // Samples with different lengths cannot share a cell.
  cell = group;
  for (const limit& end : padding) {
    if (end.batch_axis < 0 || group[end.batch_axis] == 1) continue;
    cell[end.batch_axis] = 1;
    if (what.scalar) std::fill_n(cell.begin(), end.batch_axis, 1);
  }
  // The largest cell within the limits is whole on inner axes, and has part of at most one more.
  index_t room = by_columns ? max_cell_rows : max_cell_elements;
  for (int axis = shape.rank() - (by_columns ? 2 : 1); axis >= 0; --axis) {
    // A cell that went on past an axis that is kept would have to be copied together.
    if (group[axis] == 1 && !by_columns && room * long_run <= max_cell_elements) room = 1;
    if (cell[axis] <= room) {
      room /= cell[axis];
      continue;
    }
    if (group[axis] == domain[axis]) {
      // A power of two, so that statistics in one pass agree on where tiles may end.
      cell[axis] = static_cast<index_t>(std::bit_floor(static_cast<std::uint64_t>(room)));
    } else {
      for (cell[axis] = room; group[axis] % cell[axis] != 0;) --cell[axis];
    }
    room = 1;
  }
}

per_axis<axis_map> cell_output::map(const dims& cell) const {
  const int first = what_.fields > 1 && !writes_states_ ? 1 : 0;
  per_axis<axis_map> result;
  for (const index_t extent : cell) result.push_back({first + result.rank(), 1, extent});
  return result;
}

dims cell_output::shape(const cell_layout& cells) const {
  dims result = cells.domain;
  for (int axis = 0; axis < result.rank(); ++axis)
    result[axis] = ceil_div(result[axis], cells.cell[axis]);
  if (what_.fields > 1 && !writes_states_) result.insert(0, what_.fields);
  return result;
}

void cell_output::write(const caller& call, std::byte* batch, index_t count, const block& to,
                        std::byte* spare) const {
  const accumulator* arithmetic = what_.arithmetic;
  if (writes_states_) {
    return call([=] { arithmetic->save(batch, count, to.data, to.column_stride); });
  }
  const index_t size = size_of(what_.result);
  const bool is_direct = count == 1 || to.column_stride == size;
  const block from = is_direct ? to : block{spare, batch_capacity * size, size};
  call([=, epsilon = what_.epsilon] {
    arithmetic->finish(batch, count, epsilon, {from.data, from.row_stride});
  });
  if (!is_direct) call.copy(to, from, what_.fields, count, size);
}

}  // namespace weft::detail
