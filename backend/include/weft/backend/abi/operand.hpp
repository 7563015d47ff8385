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

  int rank() const { return shape.rank(); }
  bool operator==(const operand&) const = default;
};

/// Where padding starts on `axis`: at `ceil(length / divisor) * multiplier`, with one length for
/// each index on `batch_axis`.
struct limit {
  value_id lengths = 0;
  int batch_axis = -1;  ///< Negative when there is only one length
  int axis = 0;
  index_t divisor = 1;
  index_t multiplier = 1;
  /// If positive, there is one length, which grows by 1 with each index on `batch_axis`. Work that
  /// is only being spared then takes the longest of so many neighbours.
  index_t rising_run = 0;

  bool operator==(const limit&) const = default;
};

/// An operand of a statistic or a product, which may be ragged.
struct padded_operand : operand {
  padded_operand(const operand& dense) : operand(dense) {}
  per_axis<limit> padding;
};

/// Axis k of the result is axis `order[k]` of `x`.
operand permuted(const operand& x, const per_axis<int>& order);

/// `count` indices on `axis`, from `start` on and `step` apart.
operand sliced(operand x, int axis, index_t start, index_t count, index_t step);

/// `x` at one index on `axis`, without that axis.
operand picked(const operand& x, int axis, index_t index);

/// `x` repeated along a new axis.
operand with_axis(operand x, int axis, index_t extent);

/// `x` stretched to `shape` by NumPy's rule.
operand broadcast(operand x, shape_span shape);

/// `x` with each index on `axis` repeated `width` times in a row. Only loops can read the result.
operand spread(operand x, int axis, index_t width);

/// `count` windows along `axis`, `step` apart. A new last axis runs over each window.
operand windowed(operand x, int axis, index_t count, index_t size, index_t step);

}  // namespace weft::detail
