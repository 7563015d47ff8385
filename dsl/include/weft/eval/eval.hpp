// `eval`: computes expressions now.
#pragma once

#include <weft/compile/lower.hpp>

#include <weft/backend/abi/plan.hpp>
#include <weft/eval/into.hpp>

namespace weft {
namespace detail {

template <class... Arguments>
inline constexpr bool starts_with_options = false;
template <class... Rest>
inline constexpr bool starts_with_options<options, Rest...> = true;

template <class... Inputs>
constexpr bool all_leaves(type_list<Inputs...>) {
  return ((is_tensor_view<Inputs> || is_scalar<Inputs>) && ...);
}

/// One small loop from leaves to a plain destination of its own type needs no graph. Composite
/// nodes are left out, since the loop would point into an expansion that has died.
template <class Sink>
inline constexpr bool is_one_loop = false;
template <class T, std::size_t Rank, elementwise_node Source>
inline constexpr bool is_one_loop<sink<tensor_view<T, Rank>, Source>> =
    std::same_as<T, element_of<Source>> && depth_of<Source> == 0 &&
    all_leaves(typename region<Source, false>::inputs{}) &&
    region<Source, false>::form::inputs <= int{max_direct_inputs};

/// Describes the inputs of a region, all leaves, as the region hands them over.
struct leaf_collector {
  template <class T, std::size_t Rank>
  void input(const tensor_view<T, Rank>& leaf) {
    *next++ = {leaf.data(), size_of(dtype_of<std::remove_const_t<T>>), leaf.shape(),
               leaf.strides()};
  }

  template <class T>
  void input(const scalar<T>& leaf) {
    *next++ = {&leaf.value, sizeof(T), {}, {}};
  }

  template <class E>
  void state(const E& owner) {
    *next++ = {&owner.op(), 1, {}, {}};
  }

  direct_operand* next;
};

inline namespace WEFT_BUILD {

template <class Sink>
bool try_one_loop(const options& settings, const Sink& only) {
  using source = std::remove_cvref_t<decltype(only.source())>;
  using loop = region<source, false>;
  std::array<direct_operand, std::size_t{loop::form::inputs} + 1> operands;
  leaf_collector collector{operands.data()};
  collector.input(only.destination());
  loop::visit(only.source(), collector);
  const target_id target = choose_target(settings.instruction_set);
  return run_directly(settings, target, loop_body_of<typename loop::form>(target, {}), operands);
}

template <class... Sinks>
void lower_sinks(graph& stages, const Sinks&... sinks) {
  [[maybe_unused]] const auto add = [&](const auto& each) {
    add_sink(stages, lower(stages, each.destination()), lower(stages, each.source()));
  };
  (for_each_sink(sinks, add), ...);
}

template <class... Sinks>
void run_sinks(const options& settings, const Sinks&... sinks) {
  if constexpr (sizeof...(Sinks) == 1 && (is_one_loop<Sinks> && ...)) {
    if (try_one_loop(settings, sinks...)) return;
  }
  run_once(settings, [&](graph& stages) { lower_sinks(stages, sinks...); });
}

/// A tuple of new tensors.
template <class... Expressions>
auto evaluate_all(const options& settings, const Expressions&... expressions) {
  auto results = std::make_tuple(
      tensor<element_of<Expressions>, Expressions::rank>(uninitialized{}, expressions.shape())...);
  std::apply([&](auto&... each) { run_sinks(settings, sink(each.share(), hold(expressions))...); },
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
};

}  // namespace detail

inline namespace WEFT_BUILD {

/// Computes its arguments together, so that what they share is computed once.
///  - `into(...)`s, or ranges and tuples of them, are written; nothing is returned.
///  - One expression gives a new tensor.
///  - Several, or a struct or tuple of them, give a tuple of new tensors.
template <class... Arguments>
auto eval(const options& settings, const Arguments&... arguments) {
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
auto eval(const Arguments&... arguments) {
  return weft::eval(options{}, arguments...);
}

/// Prints an expression's values, which evaluates it.
template <class Op, class... Children>
std::ostream& operator<<(std::ostream& stream, const node<Op, Children...>& tree) {
  return stream << weft::eval(tree);
}

/// These write the elements of a tensor, or of a view whether it is named or not.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, function)     \
  template <expression Target, class X>                \
  Target&& operator symbol(Target && t, const X & x) { \
    weft::eval(weft::into(t, weft::function(t, x)));   \
    return std::forward<Target>(t);                    \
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
    weft::eval(sink(destination.share(), hold(source)));
  }
}

template <class View, class Source>
void detail::assignment<detail::build_tag>::write(View& destination, const Source& source) {
  weft::eval(weft::into(destination, source));
}

}  // namespace weft
