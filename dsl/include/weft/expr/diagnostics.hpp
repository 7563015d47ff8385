// Compile-time checks that turn a mistake into one sentence naming the op and the mend.
//
// Each macro opens an if-else chain that guards the statement after it, so that a failed check
// compiles nothing more. They are macros because C++20 takes only literals as messages.
#pragma once

#include <weft/expr/pipe.hpp>

namespace weft {

struct ragged_op;
struct causal_op;

namespace detail {

/// `X` without the `ragged` and `causal` around it.
template <class X>
struct dense {
  using type = X;
};
template <class Op, class X, class Lengths>
  requires node_of<node<Op, X, Lengths>, ragged_op, causal_op>
struct dense<node<Op, X, Lengths>> : dense<X> {};
template <class X>
using dense_t = typename dense<std::remove_cvref_t<X>>::type;

template <class X>
concept ragged_operand = node_of<X, ragged_op, causal_op>;

/// The constraint on an op's first operand. It lets mistakes through, to be explained inside.
template <class X>
concept subject = !number<X>;

template <class... Xs>
inline constexpr bool any_invalid = (std::same_as<std::remove_cvref_t<Xs>, invalid> || ...);

template <class... Xs>
inline constexpr bool all_operands = ((expression<Xs> || number<Xs>) && ...);

/// A tensor or an expression of integers.
template <class X>
concept whole_numbers = expression<X> && operand_class_of<X>.type <= type_class::uint64;

template <class... Xs>
inline constexpr bool none_ragged = !(ragged_operand<Xs> || ...);

/// Stands in for the `typing` rule of an op that takes operands of any types.
struct any_types {};

/// Only the first check that fails is false. After an earlier error, that is `valid`.
struct verdict {
  bool passed = false;
  bool valid = true;
  bool applied = true;
  bool operands = true;
  bool dense = true;
  bool agree = true;
  bool signs_agree = true;
  bool suit = true;
};

template <auto Rule, class... Xs>
constexpr verdict judge() {
  if constexpr (any_invalid<Xs...>) {
    return {.valid = false};
  } else if constexpr ((any_adaptor<Xs> || ...)) {
    return {.applied = false};
  } else if constexpr (!all_operands<Xs...>) {
    return {.operands = false};
  } else if constexpr (!none_ragged<Xs...>) {
    return {.dense = false};
  } else if constexpr (!std::is_enum_v<decltype(Rule)>) {
    return {.passed = true};
  } else {
    constexpr bool all_whole = ((operand_class_of<Xs>.type <= type_class::uint64) && ...);
    if (!promotion<Rule, Xs...>::agrees) return {.agree = all_whole, .signs_agree = !all_whole};
    return {.passed = promotion<Rule, Xs...>::suits, .suit = promotion<Rule, Xs...>::suits};
  }
}

}  // namespace detail
}  // namespace weft

// Compilers follow an error with three lines for each macro on the way to it. g++ leaves out those
// of system headers; for clang's sake the macros nest as little as they can.
#pragma GCC system_header

// clang-format off
#define WEFT_REQUIRE(condition, message)                                                           \
  if constexpr (!(condition)) {                                                                    \
    constexpr bool ok = (condition);                                                               \
    static_assert(ok, "weft::" message);                                                           \
    return ::weft::detail::invalid{};                                                              \
  } else

/// Operands whose types agree under a `typing` rule.
#define WEFT_REQUIRE_TYPES(op, rule, ...)                                                          \
  if constexpr (!::weft::detail::judge<rule, __VA_ARGS__>().passed) {                              \
    constexpr ::weft::detail::verdict ok = ::weft::detail::judge<rule, __VA_ARGS__>();             \
    static_assert(ok.applied, "weft::" op                                                          \
        ": an operand is an adaptor, and | binds last; add brackets, as in (x | relu()) + y.");    \
    static_assert(ok.operands, "weft::" op                                                         \
        ": an operand is not a tensor or an expression; wrap your data in view().");               \
    static_assert(ok.dense, "weft::" op                                                            \
        ": a ragged operand is not allowed here; use sequence_mask, or apply ragged or causal "    \
        "just before the statistic or gemm2.");                                                    \
    static_assert(ok.agree, "weft::" op                                                            \
        ": the operands mix float with double, or integers with reals; convert one with "          \
        "cast<T>.");                                                                               \
    static_assert(ok.signs_agree, "weft::" op                                                      \
        ": the operands mix uint64_t with other integers; convert one with cast<T>.");             \
    static_assert(ok.suit, "weft::" op                                                             \
        ": the operands must be real; convert them with cast<float> or cast<double>.");            \
    return ::weft::detail::invalid{};                                                              \
  } else
// clang-format on

#define WEFT_REQUIRE_REAL(op, ...) WEFT_REQUIRE_TYPES(op, ::weft::typing::real, __VA_ARGS__)

/// Tensors, expressions or numbers of any type, none of them ragged.
#define WEFT_REQUIRE_OPERANDS(op, ...) \
  WEFT_REQUIRE_TYPES(op, ::weft::detail::any_types{}, __VA_ARGS__)
