// The leaves of a tree other than `tensor_view`, and how operands become children.
#pragma once

#include <weft/backend/abi/number.hpp>
#include <weft/tensor/fixed.hpp>

#include <utility>
#include <vector>

namespace weft {

/// A C++ number that has taken the type of the tensors beside it.
template <element T>
struct scalar : detail::expression_base {
  using value_type = T;
  static constexpr std::size_t rank = 0;

  constexpr explicit scalar(T number) : value(number) {}
  static constexpr shape_t<0> shape() { return {}; }

  T value;
};

/// Stands for argument `Index` while the function `Function` is traced.
template <class Function, std::size_t Index, element T>
struct placeholder : detail::expression_base {
  using value_type = T;
  static constexpr std::size_t rank = 0;

  static constexpr shape_t<0> shape() { return {}; }
};

/// Any number of expressions of one type, as one child of `multi_all_finite` or `global_norm`.
template <expression E>
struct list {
  std::vector<E> items;
};

namespace detail {

template <class E>
inline constexpr bool is_tensor = false;
template <class T, std::size_t Rank>
inline constexpr bool is_tensor<tensor<T, Rank>> = true;

template <class E>
inline constexpr bool is_tensor_view = false;
template <class T, std::size_t Rank>
inline constexpr bool is_tensor_view<tensor_view<T, Rank>> = true;
template <class T, bool Owns, index_t... Extents>
inline constexpr bool is_tensor_view<basic_fixed_view<T, Owns, Extents...>> = true;

template <class E>
inline constexpr bool is_scalar = false;
template <class T>
inline constexpr bool is_scalar<scalar<T>> = true;

template <class E>
inline constexpr bool is_placeholder = false;
template <class Function, std::size_t Index, class T>
inline constexpr bool is_placeholder<placeholder<Function, Index, T>> = true;

template <class E>
inline constexpr bool is_list = false;
template <class E>
inline constexpr bool is_list<list<E>> = true;

/// An `any_expression`.
template <class E>
concept hides_a_tree = requires { &E::lower_hidden; };

inline namespace WEFT_BUILD {

/// What a node or an adaptor holds for an operand: a tensor becomes a view that shares its storage.
template <class X>
WEFT_BUILDS auto hold(X&& x) {
  if constexpr (is_tensor<std::remove_cvref_t<X>>) {
    return std::as_const(x).share();
  } else {
    return std::forward<X>(x);
  }
}

/// The same, except that a tensor that can be written gives a view that can.
template <class X>
WEFT_BUILDS auto hold_writable(X&& x) {
  if constexpr (is_tensor<std::remove_cvref_t<X>>) {
    return x.share();
  } else {
    return std::forward<X>(x);
  }
}

/// The same as `hold`, and a number becomes a scalar of type `T`. Throws if it does not fit.
template <class T, class X>
WEFT_BUILDS auto hold_as(std::string_view who, X&& x) {
  if constexpr (!number<X>) {
    return hold(std::forward<X>(x));
  } else {
    return scalar<T>(number_as<T>(who, x));
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail
}  // namespace weft
