// Positions and number formats for the reference evaluator.
#include <weft/reference/array.hpp>

#include <cmath>
#include <limits>

namespace weft::detail::plain {

std::size_t array::offset(const indices& at) const {
  const std::size_t missing = at.size() - shape.size();
  index_t result = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) result = result * shape[axis] + at[missing + axis];
  }
  return static_cast<std::size_t>(result);
}

std::size_t count_of(const indices& shape) {
  std::size_t count = 1;
  for (const index_t extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

std::size_t axis_in(const indices& shape, index_t axis) {
  return static_cast<std::size_t>(axis < 0 ? axis + std::ssize(shape) : axis);
}

void advance(indices& at, const indices& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0; at[axis] = 0) {
    if (++at[axis] < shape[axis]) return;
  }
}

indices common_shape(std::initializer_list<indices> shapes) {
  indices result;
  for (const indices& shape : shapes) {
    if (result.size() < shape.size())
      result.insert(result.begin(), shape.size() - result.size(), 1);
    std::transform(shape.rbegin(), shape.rend(), result.rbegin(), result.rbegin(),
                   [](index_t a, index_t b) { return a == 0 || b == 0 ? 0 : std::max(a, b); });
  }
  return result;
}

double rounded_to(dtype type, double x) {
  return visit_dtype(type, [x]<class T>(T) -> double {
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      constexpr auto lowest = static_cast<double>(std::numeric_limits<T>::min());
      constexpr auto highest = static_cast<double>(std::numeric_limits<T>::max());
      return std::isnan(x) ? 0 : std::clamp(std::trunc(x), lowest, highest);
    } else {
      return static_cast<T>(x);
    }
  });
}

std::uint64_t low_bits(double x) {
  const auto magnitude = static_cast<std::uint64_t>(std::fmod(std::abs(x), 0x1p64));
  return x < 0 ? -magnitude : magnitude;
}

}  // namespace weft::detail::plain
