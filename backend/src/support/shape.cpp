// The shape checks that every op shares.
#include <weft/backend/abi/shape.hpp>

#include <limits>

namespace weft::detail {

index_t checked_volume(std::string_view who, shape_span shape) {
  // Leaves room to turn any count or stride into bytes, also when another extent is zero.
  constexpr index_t limit = std::numeric_limits<index_t>::max() / 64;
  index_t product = 1;
  for (const index_t extent : shape) {
    if (extent < 0) fail(who, "shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(product, std::max<index_t>(extent, 1), &product) ||
        product > limit) {
      fail(who, "shape ", shape, " has too many elements");
    }
  }
  return volume(shape);
}

int checked_axis(std::string_view who, index_t axis, std::size_t rank) {
  const auto count = static_cast<index_t>(rank);
  if (axis < -count || axis >= count) fail(who, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

bool stretches_to(shape_span from, shape_span to) {
  return std::ranges::equal(from, to.last(from.size()),
                            [](index_t a, index_t b) { return a == 1 || a == b; });
}

void broadcast_shapes(std::string_view who, std::initializer_list<shape_span> shapes,
                      std::span<index_t> result) {
  for (const shape_span shape : shapes) {
    const std::span<index_t> tail = result.last(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (tail[axis] == 1) tail[axis] = shape[axis];
      if (shape[axis] == tail[axis] || shape[axis] == 1) continue;
      std::string all;
      for (const shape_span each : shapes) all += text(all.empty() ? "" : " and ", each);
      fail(who, "shapes ", all, " do not broadcast");
    }
  }
  checked_volume(who, result);
}

}  // namespace weft::detail
