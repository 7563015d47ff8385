// Spells a statistic in stages: one that takes its cells and, for large groups, one that merges
// them.
#include "stages/cells.hpp"

namespace weft::detail {
namespace {

/// If `x` is a computed value, transposed, its axes in the order in which they are stored.
per_axis<int> stored_order(const builder& into, const padded_operand& x) {
  const value& held = into[x.value];
  if (held.from != origin::computed || x.padding.rank() > 0 || held.memory.shape.rank() != x.rank())
    return {};
  per_axis<int> order(x.rank(), -1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int stored = x.map[axis].axis;
    if (x.shape[axis] == 1) continue;
    if (stored < 0 || order[stored] >= 0) return {};
    order[stored] = axis;
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1) *std::ranges::find(order, -1) = axis;
  }
  return order;
}

}  // namespace

operand add_merge(builder& into, const operand& states, const cell_layout& cells,
                  const statistic& what) {
  cell_layout merged = cells;
  merged.domain = states.shape;
  merged.by_columns = false;
  merged.width = 1;
  for (int axis = 0; axis < states.rank(); ++axis) {
    merged.group[axis] = merged.cell[axis] = ceil_div(cells.group[axis], cells.cell[axis]);
  }
  return add_cells(into, states, merged, {what, false}, true);
}

operand add_statistic(builder& into, const padded_operand& x, const grouping& groups,
                      const statistic& what) {
  if (const per_axis<int> order = stored_order(into, x);
      !what.scalar && !std::ranges::is_sorted(order)) {
    const int fields = what.fields > 1 ? 1 : 0;
    grouping moved;
    per_axis<int> back(x.rank() + fields, 0);
    for (const int axis : order) {
      back[axis + fields] = moved.widths.rank() + fields;
      moved.widths.push_back(groups.widths[axis]);
    }
    return permuted(add_statistic(into, permuted(x, order), moved, what), back);
  }
  const cell_layout cells(x.shape, groups, x.padding, what);
  const bool needs_merge = cells.cell != cells.group;
  const operand results =
      add_cells(into, add_conversion(into, x, what.reads), cells, {what, needs_merge});
  return needs_merge ? add_merge(into, results, cells, what) : results;
}

operand add_total(builder& into, std::span<const operand> arrays, summary kind,
                  statistic_source what) {
  // All real types have states of one form, so those of doubles merge them all.
  const statistic merging = what(target_of(into), kind, dtype::float64, 0);
  if (arrays.empty()) {
    constexpr double unread = 0;
    const operand none = with_axis(add_scalar(into, dtype::float64, &unread), 0, 0);
    return picked(add_statistic(into, none, {dims(1, grouping::whole)}, merging), 0, 0);
  }
  std::pmr::vector<operand> parts(drafts_of(into));
  parts.reserve(arrays.size());
  for (const operand& array : arrays) {
    const statistic own = what(target_of(into), kind, array.type, 0);
    const cell_layout cells(array.shape, {dims(array.rank(), grouping::whole)});
    const operand states =
        add_cells(into, add_conversion(into, array, own.reads), cells, {own, true});
    parts.push_back(add_reshape(into, states, dims(1, volume(states.shape))));
  }
  const operand states = add_concat(into, parts, 0);
  cell_layout all(states.shape, {dims(1, grouping::whole)});
  all.cell = dims(1, 1);
  return picked(add_merge(into, states, all, merging), 0, 0);
}

}  // namespace weft::detail
