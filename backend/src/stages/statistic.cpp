// Lowers a statistic to reductions. A group that fits the cache is one cell. A larger one is cut
// into cells whose states a second stage merges, so that it too can be tiled and threaded. The
// cuts follow from the group's shape alone, which keeps the bits the same on any number of threads.
#include "kernels/reduce/reducers.hpp"
#include "stages/reduction.hpp"

#include <bit>

namespace weft::detail {
namespace {

// Cells are read by columns when a vector can be filled with them, and when there are enough rows
// to pay for merging the columns of each group.
constexpr index_t least_columns = 8;
constexpr index_t widest_group_by_columns = 64;

constexpr std::string_view name_of(summary kind) {
  constexpr std::string_view names[] = {"sum",         "mean",     "sum",     "sum",
                                        "max",         "min",      "finite",  "norm",
                                        "mean square", "variance", "moments", "moments"};
  return names[static_cast<std::size_t>(kind)];
}

constexpr int fields_of(summary kind) {
  return kind == summary::moments ? 6 : kind == summary::normalizer ? 4 : 1;
}

constexpr bool is_half(dtype type) { return type == dtype::float16 || type == dtype::bfloat16; }

/// The type in which the built-in arithmetic reads `type`.
dtype reduced_as(summary kind, dtype type) {
  if (type == dtype::float64 || type == dtype::float32) return type;
  if (is_half(type))
    return kind == summary::finite || kind == summary::norm ? type : dtype::float32;
  const bool extreme = kind == summary::max || kind == summary::min;
  if (kind == summary::sum) return dtype::int64;
  if (extreme && size_of(compute_type(type)) == 8) return compute_type(type);
  // An empty group's infinity then saturates to the right identity.
  return type == dtype::boolean ? dtype::float32 : dtype::float64;
}

bool reads_by_columns(const dims& shape, const dims& group) {
  if (shape.rank() < 2 || shape.back() < least_columns || group.back() == shape.back())
    return false;
  const index_t rows = volume(group) / group.back();
  return group.back() == 1 ? rows > 1
                           : rows >= least_columns && group.back() <= widest_group_by_columns;
}

/// The largest cell within the limits: whole on inner axes, and part of at most one more.
dims largest_cell(const padded_operand& x, const dims& group, bool by_columns, bool ordered) {
  dims cell = group;
  // Samples with different lengths cannot share a cell.
  for (const limit& padding : x.padding) {
    if (padding.batch_axis < 0 || group[padding.batch_axis] == 1) continue;
    cell[padding.batch_axis] = 1;
    // Cells merge in row-major order, which is the elements' only if each cell is one run of them.
    if (ordered) std::fill_n(cell.begin(), padding.batch_axis, 1);
  }
  index_t room = by_columns ? max_cell_rows : max_cell_elements;
  for (int axis = x.rank() - (by_columns ? 2 : 1); axis >= 0; --axis) {
    if (cell[axis] <= room) {
      room /= cell[axis];
      continue;
    }
    if (group[axis] == x.shape[axis]) {
      // A power of two, so that statistics in one pass agree on where tiles may end.
      cell[axis] = static_cast<index_t>(std::bit_floor(static_cast<std::uint64_t>(room)));
    } else {
      for (cell[axis] = room; group[axis] % cell[axis] != 0;) --cell[axis];
    }
    room = 1;
  }
  return cell;
}

/// With `writes_states`, it stops at the states of the cells.
operand reduce_groups(graph& stages, padded_operand x, const grouping& groups, reduction spec) {
  dims group = groups.widths;
  spec.repeats = dims(x.rank(), 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (group[axis] != grouping::whole) {
      spec.repeats[axis] = group[axis];
      continue;
    }
    spec.empty = spec.empty || x.shape[axis] == 0;
    group[axis] = x.shape[axis] = std::max<index_t>(x.shape[axis], 1);
  }
  spec.by_columns = reads_by_columns(x.shape, group);
  spec.cell = largest_cell(x, group, spec.by_columns, spec.scalar);
  if (spec.cell == group || spec.writes_states) return add_reduction(stages, x, spec);

  reduction partial = spec;
  partial.writes_states = true;
  partial.how = {};
  partial.fields = 1;
  partial.repeats = dims(x.rank(), 1);
  const operand states = add_reduction(stages, x, partial);

  spec.name = "merge";
  spec.reads_states = true;
  spec.empty = spec.by_columns = false;
  for (int axis = 0; axis < x.rank(); ++axis)
    spec.cell[axis] = ceil_div(group[axis], spec.cell[axis]);
  return add_reduction(stages, states, spec);
}

reduction builtin(const graph& stages, const finishing& how, dtype type) {
  reduction spec;
  spec.name = name_of(how.kind);
  spec.arithmetic = &reducer_for(stages.target, how.kind, type);
  spec.how = how;
  spec.result = how.kind == summary::norm ? dtype::float64 : compute_type(type);
  spec.fields = fields_of(how.kind);
  return spec;
}

}  // namespace

operand add_statistic(graph& stages, const padded_operand& x, const grouping& groups,
                      const finishing& how) {
  const dtype type = reduced_as(how.kind, x.type);
  return reduce_groups(stages, add_conversion(stages, x, type), groups, builtin(stages, how, type));
}

operand add_statistic(graph& stages, const padded_operand& x, const grouping& groups,
                      std::string_view name, dtype result,
                      std::shared_ptr<const reducer> arithmetic) {
  reduction spec;
  spec.name = name;
  spec.arithmetic = arithmetic.get();
  spec.scalar = true;
  spec.result = result;
  keep_alive(stages, std::move(arithmetic));

  return reduce_groups(stages, add_conversion(stages, x, compute_type(x.type)), groups, spec);
}

operand add_total(graph& stages, std::span<const operand> arrays, summary kind) {
  // Float and double have states of one form, so arrays of both merge.
  std::pmr::vector<operand> states(stages.arena);
  states.reserve(arrays.size());
  for (const operand& array : arrays) {
    const dtype type = reduced_as(kind, array.type);
    reduction spec = builtin(stages, {kind}, type);
    spec.writes_states = true;
    const operand cells = reduce_groups(stages, add_conversion(stages, array, type),
                                        {dims(array.rank(), grouping::whole)}, spec);
    states.push_back(add_reshape(stages, cells, dims(1, volume(cells.shape))));
  }
  reduction total = builtin(stages, {kind}, dtype::float64);
  total.name = "merge";
  total.reads_states = true;
  total.empty = states.empty();
  total.repeats = dims(1, 1);
  constexpr double unread = 0;
  const operand all = total.empty ? with_axis(add_scalar(stages, dtype::float64, &unread), 0, 1)
                                  : add_concat(stages, states, 0);
  total.cell = all.shape;
  return picked(add_reduction(stages, all, total), 0, 0);
}

}  // namespace weft::detail
