// Views, as changes to an operand's map of indices.
#include <weft/backend/abi/operand.hpp>

namespace weft::detail {
namespace {

/// `map` for an axis of `extent` indices that are `step` old ones apart.
axis_map stretched(axis_map map, index_t extent, index_t step) {
  if (extent <= 1 || map.axis < 0) return {};
  map.step *= step;
  return map;
}

}  // namespace

operand permuted(const operand& x, const per_axis<int>& order) {
  operand result = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    result.shape[axis] = x.shape[order[axis]];
    result.map[axis] = x.map[order[axis]];
  }
  return result;
}

operand sliced(operand x, int axis, index_t start, index_t count, index_t step) {
  axis_map& map = x.map[axis];
  if (map.axis >= 0 && count > 0) x.offset[map.axis] += start * map.step;
  map = stretched(map, count, step);
  x.shape[axis] = count;
  return x;
}

operand picked(const operand& x, int axis, index_t index) {
  operand result = sliced(x, axis, index, 1, 1);
  result.shape.erase(axis);
  result.map.erase(axis);
  return result;
}

operand with_axis(operand x, int axis, index_t extent) {
  x.shape.insert(axis, extent);
  x.map.insert(axis, {});
  return x;
}

operand broadcast(operand x, shape_span shape) {
  // Axes of extent 1 already map nowhere, so only the missing ones need adding.
  while (x.map.rank() < std::ssize(shape)) x.map.insert(0, {});
  x.shape = shape;
  return x;
}

operand spread(operand x, int axis, index_t width) {
  x.shape[axis] *= width;
  if (x.map[axis].axis >= 0 && width > 0) x.map[axis].divisor = width;
  return x;
}

operand windowed(operand x, int axis, index_t count, index_t size, index_t step) {
  x.shape.push_back(size);
  x.map.push_back(stretched(x.map[axis], size, 1));
  return sliced(x, axis, 0, count, step);
}

}  // namespace weft::detail
