// `eval`: computes expressions now.
#pragma once

#include <weft/compile/joint.hpp>

#include <weft/backend/abi/plan.hpp>
#include <weft/eval/direct.hpp>
#include <weft/eval/repeat.hpp>
#include <weft/eval/routine.hpp>

namespace weft {
namespace detail {

template <class... Arguments>
inline constexpr bool starts_with_options = false;
template <class... Rest>
inline constexpr bool starts_with_options<options, Rest...> = true;

inline namespace WEFT_BUILD {

/// Sinks that are given side by side may share a loop.
template <class... Sinks>
void lower_sinks(builder& into, const Sinks&... sinks);

/// `value` is the source of a sink, if a joint loop has computed it.
template <class Sinks>
void lower_sink(builder& into, const Sinks& each, [[maybe_unused]] const operand* value) {
  if constexpr (is_sink<Sinks>) {
    const auto& place = each.destination();
    const auto source = [&]() -> const operand& {
      return value != nullptr ? *value : lower(into, each.source());
    };
    if constexpr (node_of<decltype(place), slice_at_op>) {
      const operand& whole = lower(into, place.template child<0>());
      const operand& position = lower(into, place.template child<1>());
      add_sink_at(into, whole, place.op().axis_in(place.rank), position, source());
    } else {
      const operand& destination = lower(into, place);
      add_sink(into, destination, source());
    }
  } else if constexpr (iterable<Sinks>) {
    for_each_item(each, [&](const auto& item) { lower_sinks(into, item); });
  } else {
    with_members(each, [&](const auto&... members) { lower_sinks(into, members...); });
  }
}

template <class Sinks>
auto members_of_sink([[maybe_unused]] const Sinks& each, [[maybe_unused]] const operand** value) {
  if constexpr (is_sink<Sinks>) {
    return members_of<element_of<decltype(each.destination())>>(each.source(), value);
  } else {
    return hana::tuple<>{};
  }
}

template <class... Sinks>
void lower_sinks([[maybe_unused]] builder& into, const Sinks&... sinks) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    [[maybe_unused]] std::array<const operand*, sizeof...(Sinks)> values{};
    if constexpr (sizeof...(Sinks) == 1) {
      lower_jointly(into, members_of_sink(sinks..., values.data()));
    } else {
      lower_jointly(into,
                    hana::flatten(hana::make_tuple(members_of_sink(sinks, &values[Index])...)));
    }
    (lower_sink(into, sinks, values[Index]), ...);
  }(std::index_sequence_for<Sinks...>{});
}

template <class... Sinks>
void run_planned(const options& settings, const Sinks&... sinks) {
  if constexpr (sizeof...(Sinks) == 1 && (is_one_loop<Sinks> && ...)) {
    if (try_one_loop(settings, sinks...)) return;
  }
  const auto source = [&](builder& into) { lower_sinks(into, sinks...); };
  if constexpr (sizeof...(Sinks) > 0 && (0 + ... + signed_parts<Sinks>) <= most_signed_parts) {
    run_signed(settings, source, sinks...);
  } else {
    run_once(settings, source);
  }
}

template <class... Sinks>
[[gnu::always_inline]] inline void run_sinks(const auto& settings, const Sinks&... sinks) {
  if constexpr (sizeof...(Sinks) == 1 && ((record<Sinks> && !iterable<Sinks>) && ...)) {
    with_members(sinks..., [&](const auto&... members) { run_sinks(settings, members...); });
  } else if constexpr (!has_routine<Sinks...>) {
    run_planned(settings, sinks...);
  } else if constexpr (compiled<Sinks...>::value.chunk == 0) {
    try_routine(settings, sinks...);
  } else if (!try_routine(settings, sinks...)) {
    run_planned(settings, sinks...);
  }
}

/// A tuple of new tensors.
template <class... Expressions>
auto evaluate_all(const options& settings, const Expressions&... expressions) {
  auto results = std::make_tuple(
      tensor<element_of<Expressions>, Expressions::rank>(uninitialized{}, expressions.shape())...);
  std::apply(
      [&](auto&... each) {
        run_sinks(settings, sink(hold_destination<Expressions>(each), hold(expressions))...);
      },
      results);
  return results;
}

}  // namespace WEFT_BUILD

template <>
struct assignment<build_tag> {
  template <class Tensor, class Source>
  static void run(Tensor& destination, const Source& source);

  template <class View, class Source>
  static void write(View& destination, const Source& source);

  template <class Condition>
  static bool truth_of(const Condition& condition) {
    return std::get<0>(evaluate_all({}, condition))();
  }
};

}  // namespace detail

inline namespace WEFT_BUILD {

/// Computes its arguments together, so that what they share is computed once.
///  - `into(...)`s, or ranges and tuples of them, are written; nothing is returned.
///  - One expression gives a new tensor.
///  - Several, or a struct or tuple of them, give a tuple of new tensors.
template <class... Arguments>
[[gnu::always_inline]] inline auto eval(const options& settings, const Arguments&... arguments) {
  using namespace detail;
  constexpr bool alone = sizeof...(Arguments) == 1;
  if constexpr ((holds_sinks<Arguments>() && ...)) {
    run_sinks(settings, arguments...);
  } else if constexpr (alone && (record<Arguments> && ...)) {
    return with_members(arguments...,
                        [&](const auto&... members) { return evaluate_all(settings, members...); });
  } else {
    WEFT_REQUIRE_OPERANDS("eval", Arguments...)
    WEFT_REQUIRE((expression<Arguments> && ...),
                 "eval: a number is not an expression; use broadcast_to.")
    if constexpr (alone) {
      return std::get<0>(evaluate_all(settings, arguments...));
    } else {
      return evaluate_all(settings, arguments...);
    }
  }
}

template <class... Arguments>
  requires(!detail::starts_with_options<Arguments...>)
[[gnu::always_inline]] inline auto eval(const Arguments&... arguments) {
  if constexpr (detail::has_routine<Arguments...>) {
    detail::run_sinks(detail::no_options{}, arguments...);
  } else {
    return weft::eval(options{}, arguments...);
  }
}

/// Prints an expression's values, which evaluates it.
template <class Op, class... Children>
std::ostream& operator<<(std::ostream& stream, const node<Op, Children...>& tree) {
  return stream << weft::eval(tree);
}

/// These write the elements of a tensor, or of a view whether it is named or not. The second form
/// also serves classes derived from `tensor`.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, function)                    \
  template <expression Target, class X>                               \
  Target&& operator symbol(Target && t, const X & x) {                \
    weft::eval(weft::into(t, weft::function(t, x)));                  \
    return std::forward<Target>(t);                                   \
  }                                                                   \
  template <class T, std::size_t Rank, class X>                       \
  tensor<T, Rank>& operator symbol(tensor<T, Rank>& t, const X & x) { \
    weft::eval(weft::into(t, weft::function(t, x)));                  \
    return t;                                                         \
  }

WEFT_COMPOUND_ASSIGNMENT(+=, add)
WEFT_COMPOUND_ASSIGNMENT(-=, subtract)
WEFT_COMPOUND_ASSIGNMENT(*=, multiply)
WEFT_COMPOUND_ASSIGNMENT(/=, divide)

#undef WEFT_COMPOUND_ASSIGNMENT

}  // namespace WEFT_BUILD

template <class Tensor, class Source>
void detail::assignment<detail::build_tag>::run(Tensor& destination, const Source& source) {
  static_assert(!ragged_operand<Source>,
                "weft::tensor: a ragged operand is not allowed here; use sequence_mask.");
  if constexpr (any_invalid<Source> || ragged_operand<Source>) {
    return;
  } else {
    weft::eval(sink(hold_destination<Source>(destination), hold(source)));
  }
}

template <class View, class Source>
void detail::assignment<detail::build_tag>::write(View& destination, const Source& source) {
  weft::eval(weft::into(destination, source));
}

}  // namespace weft
