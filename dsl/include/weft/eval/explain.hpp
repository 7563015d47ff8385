// Shows how an expression would run, in words or as a picture.
#pragma once

#include <weft/eval/plan.hpp>

namespace weft {
namespace detail {

/// Whether a child is lowered on its own, so that asking for its value compiles no new loop.
template <class Child, class Parent>
constexpr bool stands_alone() {
  if constexpr (!any_node<Child>) {
    return false;
  } else if constexpr (!ends_elementwise<Child>) {
    return true;
  } else if constexpr (elementwise_node<Parent>) {
    return !joins<Child, Parent, false>();
  } else {
    return depth_of<Child> > 0 || !composite_node<Parent>;
  }
}

}  // namespace detail

inline namespace WEFT_BUILD {

/// How a plan for an expression, a struct of expressions, or `into(...)`s would run. It reads and
/// checks lengths, and writes nothing.
template <class... Arguments>
explanation explain(const options& settings, const Arguments&... arguments) {
  using namespace detail;
  if constexpr ((holds_sinks<Arguments>() && ...)) {
    return weft::explain(plan_sinks(settings, purpose::explain, arguments...));
  } else if constexpr (sizeof...(Arguments) == 1 && (record<Arguments> && ...)) {
    return with_members(arguments...,
                        [&](const auto&... each) { return weft::explain(settings, each...); });
  } else if constexpr ((expression<Arguments> && ...) && none_ragged<Arguments...>) {
    outline drawn;
    (sketch_root(drawn, hold(arguments)), ...);
    const auto source = [&](graph& stages) {
      (add_imagined_sink(stages, lower(stages, hold(arguments))), ...);
    };
    return weft::explain(plan(compile(settings, purpose::explain, source), drawn.to_text()));
  } else {
    static_assert(
        any_invalid<Arguments...>,
        "weft::explain: this is ragged or not an expression; pass what eval takes, or a plan.");
    return {};
  }
}

template <class... Arguments>
  requires(!detail::starts_with_options<Arguments...> &&
           !(std::derived_from<Arguments, plan> || ...))
explanation explain(const Arguments&... arguments) {
  return weft::explain(options{}, arguments...);
}

/// Graphviz source for the tree, with a box around the nodes of each pass.
template <expression E>
std::string to_dot(const E& tree, const options& settings = {}) {
  using namespace detail;
  outline drawn;
  const program_ptr schedule = compile(settings, purpose::explain, [&](graph& stages) {
    const auto note = [&]<class Parent, class Child>(int entry, const Parent&, const Child& child) {
      if constexpr (stands_alone<Child, Parent>()) {
        drawn.entries[static_cast<std::size_t>(entry)].value = lower(stages, child).value;
      }
      return entry;
    };
    const operand result = lower(stages, hold(tree));
    drawn.roots.push_back(sketch(drawn, hold(tree), note));
    drawn.entries.back().value = result.value;
    add_imagined_sink(stages, result);
  });
  return drawn.to_dot([&](int value) { return pass_of(*schedule, value); });
}

}  // namespace WEFT_BUILD
}  // namespace weft
