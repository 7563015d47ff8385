// Reshapes an operand: merges runs of axes, then splits them anew. Splitting is always a view.
#pragma once

#include <weft/backend/abi/operand.hpp>

#include <optional>

namespace weft::detail {

/// The shortest runs of axes, in the old shape and the new, that hold equally many elements.
struct runs {
  per_axis<int> of_old;  ///< For each axis, its run
  per_axis<int> of_new;
  dims extents;
};

inline namespace WEFT_BUILD {

constexpr runs match(const dims& from, const dims& to) {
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
constexpr per_axis<axis_map> split(const dims& shape, const per_axis<int>& run_of,
                                   per_axis<axis_map> merged) {
  per_axis<axis_map> map(shape.rank(), {});
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    map[axis] = merged[run_of[axis]];
    merged[run_of[axis]].step *= shape[axis];
  }
  return map;
}

/// How each run maps, if the axes of `shape` can be merged as a view.
constexpr std::optional<per_axis<axis_map>> merged_as_view(const dims& shape, const runs& matched,
                                                           const per_axis<axis_map>& map) {
  per_axis<axis_map> merged(matched.extents.rank(), {});
  for (int axis = 0; axis < shape.rank(); ++axis) merged[matched.of_old[axis]] = map[axis];
  if (split(shape, matched.of_old, merged) != map) return std::nullopt;
  return merged;
}

/// `merge(x, runs)` is given an operand with no axis of extent 1, and makes each run one axis.
template <class Merge>
constexpr operand reshaped(const operand& x, shape_span shape, const Merge& merge) {
  operand result = x;
  if (volume(shape) == 0) {
    result.map = per_axis<axis_map>(static_cast<int>(shape.size()), {});
  } else {
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      if (x.shape[axis] == 1) result = picked(result, axis, 0);
    }
    const runs matched = match(result.shape, shape);
    if (matched.extents.rank() < result.rank()) result = merge(result, matched);
    result.map = split(shape, matched.of_new, result.map);
  }
  result.shape = shape;
  return result;
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
