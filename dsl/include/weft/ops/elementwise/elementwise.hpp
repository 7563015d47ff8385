// Elementwise ops, with NumPy's names and broadcasting.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/elementwise/tags.hpp>

namespace weft {
namespace detail {

/// Marks the placeholders of a traced function that stand for half-precision arguments.
template <class Function, class Half>
struct given_as;

/// The type that a number must round to, to be equal to an element of `X`.
template <class X>
struct stored_type : std::type_identity<void> {};
template <expression X>
struct stored_type<X> : std::type_identity<element_of<X>> {};
template <class Function, class Half, std::size_t Index, class T>
struct stored_type<placeholder<given_as<Function, Half>, Index, T>> : std::type_identity<Half> {};

template <class Op>
concept takes_bounds = Op::takes_bounds;

/// The mistake in `x | relu() * 2`, which the operators let through to be explained.
template <class A, class B>
concept adaptor_beside_number = (any_adaptor<A> && number<B>) || (number<A> && any_adaptor<B>);

inline namespace WEFT_BUILD {

/// An operand of `Op`, which reads it as `T`. `Operands` are all of them.
template <class Op, class T, class... Operands, class X>
WEFT_BUILDS auto hold_operand(X&& x) {
  constexpr bool compares = Op::rule == typing::comparison;
  if constexpr (number<X> && std::floating_point<T> && (compares || takes_bounds<Op>)) {
    // A bound beyond the type's range is as good as an infinite one, so it is no error.
    T bound = static_cast<T>(x);
    const auto round_to = [&]<class Stored>(std::type_identity<Stored>) {
      if constexpr (compares && half_precision<Stored>) {
        if (fits<Stored>(x)) bound = static_cast<Stored>(x);
      }
    };
    (round_to(stored_type<std::remove_cvref_t<Operands>>{}), ...);
    return scalar<T>(bound);
  } else {
    return hold_as<T>(Op::name, std::forward<X>(x));
  }
}

/// A node of an elementwise op, whose number operands take the type of the others.
template <class Op, std::size_t... Position, class... Operands>
WEFT_BUILDS auto elementwise_at(Op op, std::index_sequence<Position...>, Operands&&... operands) {
  using types = promotion<Op::rule, Operands...>;
  return node_from(std::move(op),
                   hold_operand<Op, typename types::template type_at<Position>, Operands...>(
                       std::forward<Operands>(operands))...);
}

template <class X>
using shaped_like = std::conditional_t<number<X>, scalar<float>, std::remove_cvref_t<X>>;

/// A node of an elementwise op, whose number operands take the type of the others.
template <class Op, class... Operands>
WEFT_BUILDS auto elementwise([[maybe_unused]] Op op, [[maybe_unused]] Operands&&... operands) {
  // `node_from` would find this too, with a longer error.
  if constexpr (misfits<Op, shaped_like<Operands>...>) {
    misfit<describe_misfit<Op, shaped_like<Operands>...>()>{};
    return invalid{};
  } else {
    return elementwise_at(std::move(op), std::index_sequence_for<Operands...>{},
                          std::forward<Operands>(operands)...);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

/// Converts to `T`. Real numbers round to nearest even; to an integer they truncate and saturate.
template <element T>
struct cast_op : elementwise_op<typing::arithmetic> {
  static constexpr std::string_view name = "cast";

  template <class X>
  static constexpr layout<T, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  template <class G, class X>
  WEFT_PER_BUILD static auto vjp(const G& g, const auto&, const X&) {
    if constexpr (std::same_as<element_of<G>, compute_t<element_of<X>>>) {
      return g;
    } else {
      return make_node(cast_op<compute_t<element_of<X>>>{}, g);
    }
  }
};

inline namespace WEFT_BUILD {

// A function for each op, and its adaptor, which leaves out the first operand.
#define WEFT_OP(function, rule, cost, parameters, ...)                                          \
  template <class... Operands>                                                                  \
    requires(sizeof...(Operands) == function##_op::arity && (detail::subject<Operands> || ...)) \
  WEFT_BUILDS auto function(Operands&&... operands) {                                           \
    WEFT_REQUIRE_TYPES(#function, typing::rule, Operands...)                                    \
    return detail::elementwise(function##_op{}, std::forward<Operands>(operands)...);           \
  }                                                                                             \
  template <class... Operands>                                                                  \
    requires(sizeof...(Operands) + 1 == function##_op::arity)                                   \
  WEFT_BUILDS auto function(const Operands&... operands) {                                      \
    return WEFT_ADAPT(function, operands...);                                                   \
  }                                                                                             \
  void function(detail::uncalled);
#define WEFT_FUNCTIONS_ONLY
#include <weft/ops/elementwise/table.inc>

template <element T, detail::subject X>
WEFT_BUILDS auto cast(const X& x) {
  WEFT_REQUIRE_OPERANDS("cast", X)
  return make_node(cast_op<T>{}, x);
}

template <element T>
WEFT_BUILDS auto cast() {
  return WEFT_ADAPT(cast<T>);
}

#define WEFT_OPERATOR(symbol, function)                                            \
  template <class A, class B>                                                      \
    requires expression<A> || expression<B> || detail::adaptor_beside_number<A, B> \
  WEFT_BUILDS auto operator symbol(A&& a, B&& b) {                                 \
    return weft::function(std::forward<A>(a), std::forward<B>(b));                 \
  }

WEFT_OPERATOR(+, add)
WEFT_OPERATOR(-, subtract)
WEFT_OPERATOR(*, multiply)
WEFT_OPERATOR(/, divide)
WEFT_OPERATOR(==, equal)
WEFT_OPERATOR(!=, not_equal)
WEFT_OPERATOR(<, less)
WEFT_OPERATOR(<=, less_equal)
WEFT_OPERATOR(>, greater)
WEFT_OPERATOR(>=, greater_equal)
WEFT_OPERATOR(&&, logical_and)
WEFT_OPERATOR(||, logical_or)

#undef WEFT_OPERATOR

template <expression X>
WEFT_BUILDS auto operator-(X&& x) {
  return weft::negative(std::forward<X>(x));
}

template <expression X>
WEFT_BUILDS auto operator!(X&& x) {
  return weft::logical_not(std::forward<X>(x));
}

}  // namespace WEFT_BUILD
}  // namespace weft
