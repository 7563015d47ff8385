// `known`: parameters that are part of a node's type, and the extents that follow from them.
#pragma once

#include <weft/expr/leaves.hpp>
#include <weft/expr/typing.hpp>

namespace weft {

template <auto Value>
struct known_t {
  using value_type = std::remove_const_t<decltype(Value)>;
  static constexpr value_type value = Value;

  constexpr operator value_type() const { return Value; }
};

/// Stands for a parameter struct, an axis or `axes(...)`, at compile time.
template <auto Value>
inline constexpr known_t<Value> known{};

/// What `infer` and `expand` are given while a file compiles. It is outside `detail` so that ADL
/// finds weft's operators for it.
struct stand_in_expression : detail::expression_base {};

namespace detail {

template <class T>
inline constexpr bool is_known = false;
template <auto Value>
inline constexpr bool is_known<known_t<Value>> = true;

/// An op's `Parameters`, known or not.
template <class Given, class Parameters>
concept given = !expression<Given> && std::convertible_to<const Given&, Parameters>;

/// An axis that stands alone, as in `sum(x, 1)`.
template <class T>
concept axis_number = integer<T>;

/// The default `Parameters` but for their axis. One too large for an `int` stays out of range.
template <class Parameters>
constexpr Parameters along_axis(extent axis) {
  using range = std::numeric_limits<int>;
  return {.axis = static_cast<int>(std::clamp<index_t>(axis.value, range::min(), range::max()))};
}

/// `Op{Arguments...}`, as a type.
template <class Op, auto... Arguments>
struct known_op : Op {
  using plain = Op;
  constexpr known_op() : Op{Arguments...} {}
};

template <class Op>
concept is_known_op = std::derived_from<Op, typename Op::plain>;

template <class Op>
struct plain_op : std::type_identity<Op> {};
template <is_known_op Op>
struct plain_op<Op> : std::type_identity<typename Op::plain> {};

/// A leaf of the trees that are built while a file compiles: a shape, and the number of an operand.
template <class T, std::size_t Rank, bool IsScalar = false, bool IsWeak = false>
struct stand_in : stand_in_expression {
  using value_type = T;
  static constexpr std::size_t rank = Rank;
  static constexpr bool stands_in = true;

  constexpr const shape_t<Rank>& shape() const { return size_on; }

  shape_t<Rank> size_on;
  int number = 0;
};

template <class T, bool IsWeak>
inline constexpr bool is_scalar<stand_in<T, 0, true, IsWeak>> = true;
template <class T, std::size_t Rank>
inline constexpr bool is_weak<stand_in<T, Rank, false, true>> = true;

template <class E>
using stand_in_for = stand_in<element_of<E>, E::rank, is_scalar<E>, is_weak<E>>;

template <class E>
concept stands_in = E::stands_in;

/// Whether `Function()` is a constant expression. One that reaches `fail` is not.
template <auto Function>
concept is_constant = requires { typename std::bool_constant<(void(Function()), true)>; };

inline namespace WEFT_BUILD {

/// An op with these parameters, which go into its type if they are known.
template <class Op, class Parameters>
WEFT_BUILDS auto op_with([[maybe_unused]] const Parameters& parameters) {
  if constexpr (is_known<Parameters>) {
    return known_op<Op, Parameters::value>{};
  } else {
    return Op{parameters};
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail
}  // namespace weft

/// Declares a function of `operands` operands, and its adaptor, with their parameters left out.
/// They then count as known.
#define WEFT_DEFAULT_PARAMETERS(function, parameters, operands)                  \
  template <class... Xs>                                                         \
    requires((sizeof...(Xs) == (operands) || sizeof...(Xs) + 1 == (operands)) && \
             !(::weft::detail::given<Xs, parameters> || ...))                    \
  WEFT_BUILDS auto function(const Xs&... xs) {                                   \
    return ::weft::function(xs..., ::weft::known<parameters{}>);                 \
  }
