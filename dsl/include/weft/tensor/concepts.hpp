// What counts as an expression, and what can be known about one at compile time.
#pragma once

#include <weft/element.hpp>

#include <array>
#include <concepts>
#include <type_traits>
#include <utility>

namespace weft {
namespace detail {

/// Tensors, views and nodes derive from this.
struct expression_base {};

}  // namespace detail

/// What an op returns after a compile-time error. Other ops pass it on in silence, so that one
/// mistake gives one message. It is outside `detail` so that ADL finds weft's operators for it.
struct invalid_expression : detail::expression_base {
  using value_type = float;
  static constexpr std::size_t rank = 0;
  static std::array<index_t, 0> shape() { return {}; }
};

namespace detail {
using invalid = invalid_expression;
}  // namespace detail

/// A tensor, a view or a lazy node. It has a `value_type`, a static `rank` and a `shape()`.
template <class E>
concept expression = std::is_base_of_v<detail::expression_base, std::remove_cvref_t<E>>;

/// A C++ scalar. As an operand it takes the type of the tensors beside it.
template <class T>
concept number =
    std::is_arithmetic_v<std::remove_cvref_t<T>> || half_precision<std::remove_cvref_t<T>>;

template <expression E>
using element_of = typename std::remove_cvref_t<E>::value_type;

template <class E>
inline constexpr std::size_t rank_of = 0;
template <expression E>
inline constexpr std::size_t rank_of<E> = std::remove_cvref_t<E>::rank;

template <std::size_t Rank>
using shape_t = std::array<index_t, Rank>;

namespace detail {

/// Whether the type of an expression says anything about its extents.
template <class E>
concept knows_extents = requires { std::remove_cvref_t<E>::extents; };

}  // namespace detail

/// The extents that the type of an expression knows, and `dynamic` for the others.
template <expression E>
inline constexpr shape_t<rank_of<E>> static_shape = [] {
  if constexpr (detail::knows_extents<E>) {
    return std::remove_cvref_t<E>::extents;
  } else {
    shape_t<rank_of<E>> unknown{};
    for (index_t& each : unknown) each = dynamic;
    return unknown;
  }
}();

/// Any integer, so that a braced shape such as `{n, v.size()}` needs no casts. One that is too
/// large for `index_t` becomes its largest value, and so never passes for a negative one.
struct extent {
  constexpr extent(std::integral auto count)
      : value(std::in_range<index_t>(+count) ? static_cast<index_t>(count)
                                             : std::numeric_limits<index_t>::max()) {}
  index_t value;
};

namespace detail {

template <std::size_t Rank>
constexpr shape_t<Rank> to_shape(const extent (&extents)[Rank]) {
  shape_t<Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = extents[axis].value;
  return shape;
}

template <std::integral Integer, std::size_t Rank>
constexpr shape_t<Rank> to_shape(const std::array<Integer, Rank>& extents) {
  shape_t<Rank> shape{};
  for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = extent(extents[axis]).value;
  return shape;
}

}  // namespace detail
}  // namespace weft
