// What an op's `vjp` rule is given, and what it may return.
//
// `op.vjp(g, y, operands...)` gets the gradient by the op's result, that result and its operands,
// as variables. It returns the gradient by each operand: an expression that broadcasts with it,
// which is then summed to its shape, or `no_gradient`; a tuple of them if there are several.
// Rules are templates that find other ops when they are used, so their headers need not include
// those.
#pragma once

#include <weft/backend/abi/operand.hpp>
#include <weft/backend/abi/statistic.hpp>
#include <weft/expr/typing.hpp>

#include <optional>
#include <variant>

namespace weft {

/// Stands for the gradient by an operand that has none.
inline constexpr struct no_gradient_t {
} no_gradient;

namespace detail {

/// A value of the graph that a tape knows.
struct taped {
  padded_operand value;
  int number;
};

enum class activity {
  active,  ///< It may depend on a tensor that has a gradient
  constant,
  weak,  ///< Constant, and it follows the type of the tensors beside it
};

}  // namespace detail

/// A leaf that stands for a value that has been lowered. Its type tells nothing of how that was
/// computed, so a rule is compiled once for all the layers that use it. If the value has padding,
/// products, statistics and scans leave that out.
template <class T, std::size_t Rank, detail::activity Activity = detail::activity::active>
struct variable : detail::expression_base {
  using value_type = T;
  static constexpr std::size_t rank = Rank;
  static constexpr detail::activity activity = Activity;

  explicit variable(const detail::taped& known)
      : entry(&known), size_on(detail::to_array<Rank>(known.value.shape)) {}
  const shape_t<Rank>& shape() const { return size_on; }

  const detail::taped* entry;
  shape_t<Rank> size_on;
};

namespace detail {

template <class E>
inline constexpr bool is_variable = false;
template <class T, std::size_t Rank, activity Activity>
inline constexpr bool is_variable<variable<T, Rank, Activity>> = true;

template <class T, std::size_t Rank>
inline constexpr bool is_weak<variable<T, Rank, activity::weak>> = true;

/// For a rule whose form depends on a parameter: the result of one of two functions.
template <class First, class Second>
auto either(bool takes_first, const First& first, const Second& second) {
  using choice = std::variant<decltype(first()), decltype(second())>;
  return takes_first ? choice(std::in_place_index<0>, first())
                     : choice(std::in_place_index<1>, second());
}

/// Where each axis of a gradient lies in another, or -1 if padding on it does not carry over.
struct axis_moves {
  /// The first `count` axes stay.
  static constexpr axis_moves keeping(std::size_t count) {
    axis_moves moves{per_axis<int>(max_axes, -1)};
    for (int axis = 0; std::cmp_less(axis, count); ++axis) moves.to[axis] = axis;
    return moves;
  }

  constexpr axis_moves without(int axis) const {
    axis_moves moves = *this;
    moves.to[axis] = -1;
    return moves;
  }

  /// An axis may change its extent only so. Its indices may then mix, so it cannot hold samples.
  constexpr axis_moves stretching(int axis, const stretch& how) const {
    axis_moves moves = *this;
    moves.by.begin()[axis] = how;
    return moves;
  }

  per_axis<int> to;
  std::array<std::optional<stretch>, max_rank> by = {};
  int not_samples = -1;  ///< Padding whose samples lie on this axis does not carry over either
};

inline constexpr axis_moves same_axes = axis_moves::keeping(max_rank);

axis_moves moves_in_reshape(shape_span from, shape_span to);

/// For a gradient in which `count` axes, from `axis` on, give way to `others`.
constexpr axis_moves replacing(int axis, std::size_t count, std::size_t others) {
  axis_moves moves = axis_moves::keeping(static_cast<std::size_t>(axis));
  for (int own = axis + static_cast<int>(count), place = axis + static_cast<int>(others);
       own < max_axes; ++own)
    moves.to[own] = place++;
  return moves;
}

/// The axes along which no two elements share a group.
constexpr axis_moves apart_in(const grouping& groups) {
  axis_moves moves = same_axes;
  for (int axis = 0; axis < groups.widths.rank(); ++axis) {
    if (groups.widths[axis] != 1) moves = moves.without(axis);
  }
  return moves;
}

}  // namespace detail
}  // namespace weft
