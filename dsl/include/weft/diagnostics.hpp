// Compile-time checks that turn a mistake into one sentence naming the op and the mend.
//
// Each macro opens an if-else chain that guards the statement after it, so that a failed check
// compiles nothing more. They are macros because C++20 takes only literals as messages.
#pragma once

#include <weft/node.hpp>

namespace weft {

struct ragged_op;

namespace detail {

/// `X` without the `ragged` around it.
template <class X>
struct dense {
  using type = X;
};
template <class X, class Lengths>
struct dense<node<ragged_op, X, Lengths>> : dense<X> {};
template <class X>
using dense_t = typename dense<std::remove_cvref_t<X>>::type;

template <class X>
concept ragged_operand = node_of<X, ragged_op>;

/// The constraint on an op's first operand. It lets mistakes through, to be explained inside.
template <class X>
concept subject = !number<X>;

template <class... Xs>
inline constexpr bool any_invalid = (std::same_as<std::remove_cvref_t<Xs>, invalid> || ...);

template <class... Xs>
inline constexpr bool all_operands = ((expression<Xs> || number<Xs>) && ...);

template <class X>
concept computable = number<X> || element<element_of<X>>;

template <class... Xs>
inline constexpr bool all_computable = (computable<Xs> && ...);

template <class... Xs>
inline constexpr bool none_ragged = !(ragged_operand<Xs> || ...);

}  // namespace detail
}  // namespace weft

// clang-format off
#define WEFT_REQUIRE(condition, message)                  \
  if constexpr (!(condition)) {                           \
    constexpr bool ok = (condition);                      \
    static_assert(ok, "weft::" message);                  \
    return ::weft::detail::invalid{};                     \
  } else

/// Tensors, expressions or numbers of any storable type, none of them ragged.
#define WEFT_REQUIRE_DENSE(op, ...)                                                               \
  if constexpr (::weft::detail::any_invalid<__VA_ARGS__>) {                                       \
    return ::weft::detail::invalid{};                                                             \
  } else                                                                                          \
  WEFT_REQUIRE((::weft::detail::all_operands<__VA_ARGS__>),                                       \
               op ": an operand is not a tensor or an expression; wrap your data in view().")     \
  WEFT_REQUIRE((::weft::detail::none_ragged<__VA_ARGS__>),                                        \
               op ": a ragged operand is not allowed here; use sequence_mask, or apply ragged "   \
               "just before the statistic or gemm2.")

/// The same, with types that ops compute with.
#define WEFT_REQUIRE_OPERANDS(op, ...)                                                            \
  WEFT_REQUIRE_DENSE(op, __VA_ARGS__)                                                             \
  WEFT_REQUIRE((::weft::detail::all_computable<__VA_ARGS__>),                                     \
               op ": this integer type serves only as lengths or indices; use int32_t or int64_t.")

/// Operands whose types agree under a `typing` rule.
#define WEFT_REQUIRE_TYPES(op, rule, ...)                                                         \
  WEFT_REQUIRE_OPERANDS(op, __VA_ARGS__)                                                          \
  WEFT_REQUIRE((::weft::detail::promotion<rule, __VA_ARGS__>::agrees),                            \
               op ": the operands mix float with double, or integers with reals; convert one "    \
               "with cast<T>.")                                                                   \
  WEFT_REQUIRE((::weft::detail::promotion<rule, __VA_ARGS__>::suits),                             \
               op ": the operands must be real; convert them with cast<float> or cast<double>.")

#define WEFT_REQUIRE_REAL(op, ...) WEFT_REQUIRE_TYPES(op, ::weft::typing::real, __VA_ARGS__)
// clang-format on
