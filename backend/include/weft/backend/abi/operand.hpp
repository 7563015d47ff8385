// A tensor while a tree is lowered: a value of the graph, seen through an affine map of indices.
// Views only change the map, so they cost nothing and mix freely.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

using value_id = int;

/// Index i on an axis adds `i / divisor * step` to the index on one axis of the value.
struct axis_map {
  int axis = -1;  ///< Negative where the index does not matter: a broadcast, or an extent of 1
  index_t step = 0;
  index_t divisor = 1;  ///< Above 1 where a group of consecutive indices shares one element

  bool operator==(const axis_map&) const = default;
};

struct operand {
  value_id value = 0;
  dtype type = dtype::float32;
  bool constant = false;
  bool uniform = false;  ///< The loop that takes it keeps its one element in a register
  dims shape;
  per_axis<axis_map> map;  ///< For each axis of `shape`
  dims offset;             ///< For each axis of the value

  constexpr int rank() const { return shape.rank(); }
  bool operator==(const operand&) const = default;
};

/// The first n > 0 indices on one axis go with the first `ceil(n / divisor) * multiplier + margin`
/// on another. None go with none, whatever the margin.
struct stretch {
  index_t divisor = 1;
  index_t multiplier = 1;
  index_t margin = 0;
};

/// Where padding starts on `axis`: at a length, stretched, with one length for each index on
/// `batch_axis`.
struct limit {
  value_id lengths = 0;
  int batch_axis = -1;  ///< Negative when there is only one length
  int axis = 0;
  index_t divisor = 1;
  index_t multiplier = 1;
  index_t margin = 0;
  /// If positive, there is one length, which grows by 1 with each index on `batch_axis`. Work that
  /// is only being spared then takes the longest of so many neighbours.
  index_t rising_run = 0;

  bool operator==(const limit&) const = default;
};

/// An operand of a statistic or a product, which may be ragged.
struct padded_operand : operand {
  constexpr padded_operand(const operand& dense) : operand(dense) {}
  per_axis<limit> padding;
};

inline namespace WEFT_BUILD {

/// `map` for an axis of `extent` indices that are `step` old ones apart.
constexpr axis_map stretched(axis_map map, index_t extent, index_t step) {
  if (extent <= 1 || map.axis < 0) return {};
  map.step *= step;
  return map;
}

/// Axis k of the result is axis `order[k]` of `x`.
constexpr operand permuted(const operand& x, const per_axis<int>& order) {
  operand result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    result.shape[axis] = x.shape[order[axis]];
    result.map[axis] = x.map[order[axis]];
  }
  return result;
}

/// `x` with axis `from` taken out, and put in again at `to`.
constexpr operand with_axis_moved(operand x, int from, int to) {
  x.shape.insert(to, x.shape.erase(from));
  x.map.insert(to, x.map.erase(from));
  return x;
}

constexpr operand moved_last(const operand& x, int axis) {
  return with_axis_moved(x, axis, x.rank() - 1);
}

/// `count` indices on `axis`, from `start` on and `step` apart.
constexpr operand sliced(operand x, int axis, index_t start, index_t count, index_t step) {
  axis_map& map = x.map[axis];
  if (map.axis >= 0 && count > 0) x.offset[map.axis] += start * map.step;
  map = stretched(map, count, step);
  x.shape[axis] = count;
  return x;
}

/// `x` at one index on `axis`, without that axis.
constexpr operand picked(const operand& x, int axis, index_t index) {
  operand result = sliced(x, axis, index, 1, 1);
  result.shape.erase(axis);
  result.map.erase(axis);
  return result;
}

/// `x` repeated along a new axis.
constexpr operand with_axis(operand x, int axis, index_t extent) {
  x.shape.insert(axis, extent);
  x.map.insert(axis, {});
  return x;
}

/// `x` stretched to `shape` by NumPy's rule.
constexpr operand broadcast(operand x, shape_span shape) {
  // Axes of extent 1 already map nowhere, so only the missing ones need adding.
  while (x.map.rank() < std::ssize(shape)) x.map.insert(0, {});
  x.shape = shape;
  return x;
}

/// `x` with each index on `axis` repeated `width` times in a row. Only loops can read the result.
constexpr operand spread(operand x, int axis, index_t width) {
  x.shape[axis] *= width;
  if (x.map[axis].axis >= 0 && width > 0) x.map[axis].divisor = width;
  return x;
}

/// `count` windows along `axis`, `step` apart. A new last axis runs over each window.
constexpr operand windowed(operand x, int axis, index_t count, index_t size, index_t step) {
  x.shape.push_back(size);
  x.map.push_back(stretched(x.map[axis], size, 1));
  return sliced(x, axis, 0, count, step);
}

/// Where the padding of `x` starts on `axis`. If it `rises`, it follows a diagonal.
constexpr limit limit_of(const operand& x, value_id lengths, int axis, bool rises) {
  // The rows that a rising limit lets share a task. Longer runs waste more beside the diagonal,
  // but bring the other operand of a product into cache less often.
  constexpr index_t short_run = 24;
  constexpr index_t long_run = 96;
  constexpr index_t least_rows_for_long_runs = 1024;

  const int batch_axis = rises ? axis - 1 : axis == 0 ? 1 : 0;
  limit end{.lengths = lengths, .axis = axis};
  if (x.shape[batch_axis] == 1) return end;
  end.batch_axis = batch_axis;
  if (rises) end.rising_run = x.shape[batch_axis] < least_rows_for_long_runs ? short_run : long_run;
  return end;
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
