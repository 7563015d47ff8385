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
    return !joins<Child, border<Parent>>;
  } else {
    return !pools_a_region<Parent> && !node_of<Parent, label_op> &&
           (depth_of<Child> > 0 || !composite_node<Parent>);
  }
}

inline namespace WEFT_BUILD {

/// A destination with no memory, for work that is explained and never run.
template <class E>
auto imagined_sink(const E& tree) {
  if constexpr (is_fixed_tree<E>) {
    return sink(fixed_like_t<element_of<E>, false, E>(nullptr, tree.shape()), hold(tree));
  } else {
    return sink(tensor_view<element_of<E>, E::rank>(nullptr, tree.shape()), hold(tree));
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// How a plan for an expression, a struct of expressions, or `into(...)`s would run. It reads and
/// checks lengths, and writes nothing.
template <class... Arguments>
explanation explain(const options& settings, const Arguments&... arguments) {
  using namespace detail;
  if constexpr (sizeof...(Arguments) == 1 && ((record<Arguments> && !iterable<Arguments>) && ...)) {
    return with_members(arguments...,
                        [&](const auto&... each) { return weft::explain(settings, each...); });
  } else if constexpr ((holds_sinks<Arguments>() && ...)) {
    explanation report = weft::explain(plan_sinks(settings, purpose::explain, arguments...));
    if constexpr (has_routine<Arguments...>) {
      report.is_static = true;
      report.static_stack_bytes = constant_of<compiled<Arguments...>::value.stack_bytes>;
    }
    return report;
  } else if constexpr ((expression<Arguments> && ...) && none_ragged<Arguments...>) {
    return weft::explain(settings, imagined_sink(arguments)...);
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
  const plan_ptr body = make_plan(settings, purpose::explain, [&](builder& into) {
    const auto note = [&]<class Parent, class Child>(int entry, const Parent&, const Child& child) {
      if constexpr (stands_alone<Child, Parent>()) {
        drawn.entries[static_cast<std::size_t>(entry)].value = lower(into, child).value;
      }
      return entry;
    };
    const auto root = imagined_sink(tree);
    const operand result = lower(into, root.source());
    drawn.roots.push_back(sketch(drawn, root.source(), note));
    drawn.entries.back().value = result.value;
    for (outline::entry& each : drawn.entries) {  // `note` does not see into an `any_expression`.
      const operand* const known = each.identity ? recall(into, each.identity.get()) : nullptr;
      if (known != nullptr && each.value < 0) each.value = known->value;
    }
    add_sink(into, lower(into, root.destination()), result);
  });
  return drawn.to_dot([&](int value) { return pass_of(*body, value); });
}

}  // namespace WEFT_BUILD
}  // namespace weft
