// Reshapes an operand: merges runs of axes, then splits them anew. Splitting is always a view;
// merging is one when the strides allow, and otherwise a copy that fuses like any stage.
#include "stages/copy.hpp"

namespace weft::detail {
namespace {

/// The shortest runs of axes, in the old shape and the new, that hold equally many elements.
struct runs {
  per_axis<int> of_old;  ///< For each axis, its run
  per_axis<int> of_new;
  dims extents;
};

runs match(const dims& from, const dims& to) {
  runs result{{from.rank(), 0}, {to.rank(), 0}, {}};
  int old_axis = 0;
  int new_axis = 0;
  while (old_axis < from.rank()) {
    const int run = result.extents.rank();
    index_t old_count = 1;
    index_t new_count = 1;
    do {
      if (old_count <= new_count) {
        old_count *= from[old_axis];
        result.of_old[old_axis++] = run;
      } else {
        new_count *= to[new_axis];
        result.of_new[new_axis++] = run;
      }
    } while (old_count != new_count);
    result.extents.push_back(old_count);
  }
  return result;
}

/// Row-major maps from the axes of `shape` onto their runs, each of which maps as in `merged`.
per_axis<axis_map> split(const dims& shape, const per_axis<int>& run_of,
                         per_axis<axis_map> merged) {
  per_axis<axis_map> map(shape.rank(), {});
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    map[axis] = merged[run_of[axis]];
    merged[run_of[axis]].step *= shape[axis];
  }
  return map;
}

/// An input as a view of plain memory, on which every axis is a multiple of every other.
per_axis<axis_map> byte_maps(const array_ref& memory) {
  per_axis<axis_map> map;
  for (const index_t stride : memory.strides) map.push_back({.axis = 0, .step = stride});
  return map;
}

/// `x`, which has no axis of extent 1, with each run as one axis.
operand merge(builder& into, operand x, const runs& matched) {
  const bool is_input = into[x.value].from == origin::input;
  array_ref memory = is_input ? into.memory_of(x) : array_ref{};
  const per_axis<axis_map> map = is_input ? byte_maps(memory) : x.map;
  per_axis<axis_map> merged(matched.extents.rank(), {});
  for (int axis = 0; axis < x.rank(); ++axis) merged[matched.of_old[axis]] = map[axis];

  if (split(x.shape, matched.of_old, merged) != map) {
    for (int run = 0; run < merged.rank(); ++run) merged[run] = {.axis = run, .step = 1};
    stage& copy = make_copy(into, "reshape", x, x.type);
    copy.outputs.emplace_back().map = split(x.shape, matched.of_old, merged);
    return into.add(copy, x.type, matched.extents, into[x.value].element_bytes);
  }
  if (!is_input) {
    x.shape = matched.extents;
    x.map = merged;
    return x;
  }
  memory.shape = matched.extents;
  memory.strides = {};
  for (const axis_map& run : merged) memory.strides.push_back(run.step);
  operand result = add_input(into, memory);
  result.constant = x.constant;
  return result;
}

}  // namespace

operand add_reshape(builder& into, const operand& x, shape_span shape) {
  operand result = x;
  if (volume(shape) == 0) {
    result.map = per_axis<axis_map>(static_cast<int>(shape.size()), {});
  } else {
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (x.shape[axis] == 1) result = picked(result, axis, 0);
    }
    const runs matched = match(result.shape, shape);
    if (matched.extents.rank() < result.rank()) result = merge(into, result, matched);
    result.map = split(shape, matched.of_new, result.map);
  }
  result.shape = shape;
  return result;
}

}  // namespace weft::detail
