// Patterns: forms whose inputs have no numbers yet, and in which traced functions keep their
// arguments' names. Two parts of a tree with one pattern do the same work, perhaps on other data.
#pragma once

#include <weft/backend/simd/form.hpp>
#include <weft/ops/elementwise/tags.hpp>

namespace weft::detail {

/// A use of an argument in the body of a traced function.
template <class Name, class T>
struct named : form_of<T> {
  static constexpr form_size size = named::parts;
};

template <class Name, class Pattern>
struct argument : form_of<typename Pattern::value_type, Pattern> {
  static constexpr form_size size = argument::parts;
};

/// A call of a traced function.
template <class Body, class... Arguments>
struct call : form_of<typename Body::value_type, Body, Arguments...> {
  static constexpr form_size size = call::parts;
};

/// `Pattern` as exactly `T`.
template <class T, class Pattern>
using cast_to = std::conditional_t<std::same_as<typename Pattern::value_type, T>, Pattern,
                                   converted<T, Pattern>>;

/// `Pattern`, read as `T`. Narrow elements are widened as they are loaded.
template <class T, class Pattern>
using read_as = std::conditional_t<std::same_as<compute_t<typename Pattern::value_type>, T>,
                                   Pattern, converted<T, Pattern>>;

template <class Op, class T, class... Operands>
using real_work = applied<Op, T, T, unnumbered, Operands...>;

template <class Pattern>
inline constexpr bool is_product = false;
template <class T, class A, class B>
inline constexpr bool is_product<real_work<multiply_op, T, A, B>> = true;

/// Contracts a product and a sum into one multiply-add, whatever the compiler would do.
template <class Pattern>
struct contracted : std::type_identity<Pattern> {};
template <std::floating_point T, class A, class B, class C>
struct contracted<real_work<add_op, T, real_work<multiply_op, T, A, B>, C>>
    : std::type_identity<real_work<multiply_add_op, T, A, B, C>> {};
template <std::floating_point T, class A, class B, class C>
  requires(!is_product<A>)
struct contracted<real_work<add_op, T, A, real_work<multiply_op, T, B, C>>>
    : std::type_identity<real_work<add_multiply_op, T, A, B, C>> {};

/// Its address stands for a pattern at run time.
template <class Pattern>
inline char pattern_id = 0;

}  // namespace weft::detail
