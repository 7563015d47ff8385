// The one data structure of the reference evaluator: doubles in row-major order, of any rank.
#pragma once

#include <weft/element.hpp>

#include <initializer_list>
#include <span>
#include <vector>

namespace weft::detail::plain {

/// A shape, or a position within one.
using indices = std::vector<index_t>;

struct array {
  indices shape;
  std::vector<double> values;
  std::vector<bool> padding = {};  ///< Empty unless the array is ragged

  /// These three broadcast by NumPy's rule, so `at` may lie in a larger shape.
  std::size_t offset(const indices& at) const;
  double operator[](const indices& at) const { return values[offset(at)]; }
  bool is_live(const indices& at) const { return padding.empty() || !padding[offset(at)]; }
};

inline indices to_indices(std::span<const index_t> shape) { return {shape.begin(), shape.end()}; }

std::size_t count_of(const indices& shape);

/// `axis`, counted from the front.
std::size_t axis_in(const indices& shape, index_t axis);

/// Moves `at` to the next position in row-major order.
void advance(indices& at, const indices& shape);

/// The largest extent on each axis, or 0 where any is 0.
indices common_shape(std::initializer_list<indices> shapes);

template <class Visit>
void for_each_position(const indices& shape, const Visit& visit) {
  indices at(shape.size());
  for (std::size_t left = count_of(shape); left > 0; --left, advance(at, shape)) visit(at);
}

/// `function(at)` at each position.
template <class Function>
array tabulate(const indices& shape, const Function& function) {
  array result{shape, {}};
  for_each_position(shape, [&](const indices& at) {
    result.values.push_back(static_cast<double>(function(at)));
  });
  return result;
}

/// `function` of the operands' elements, with broadcasting.
template <class Function, class... Arrays>
array map(const Function& function, const Arrays&... operands) {
  return tabulate(common_shape({operands.shape...}),
                  [&](const indices& at) { return function(operands[at]...); });
}

/// `x` as `cast` would leave it in this type.
double rounded_to(dtype type, double x);

/// A whole number modulo 2^64.
std::uint64_t low_bits(double x);

}  // namespace weft::detail::plain
