// Turns a typed tree into a graph of stages. Only the loops of its regions are compiled here; the
// rest is calls into the library.
#pragma once

#include <weft/lowering/targets.hpp>

#include <weft/diagnostics.hpp>
#include <weft/lowering/context.hpp>
#include <weft/lowering/region.hpp>

namespace weft::detail {
inline namespace WEFT_BUILD {

/// A region is named after the op that ends it.
template <class Form>
loop_body loop_body_of(target_id target, std::string_view name) {
  return {WEFT_DISPATCH(target, make_loop<Form>)(), dtype_of<typename Form::value_type>,
          Form::operations, Form::scalar, name};
}

template <class E>
using lowered_t =
    std::conditional_t<is_list<E>, std::vector<operand>,
                       std::conditional_t<ragged_operand<E>, padded_operand, operand>>;

template <class E>
lowered_t<E> lower(graph& stages, const E& tree);

/// Lowers the inputs of a region as the region hands them over.
struct input_lowerer {
  template <class E>
  void input(const E& tree) {
    *next = lower(stages, tree);
    next++->grouped = grouped_input<E>;
  }

  template <class E>
  void state(const E& owner) {
    keep_alive(stages, owner.identity());
    *next++ = add_input(stages, array_ref(&owner.op(), dtype::uint8, {}, {}));
  }

  graph& stages;
  operand* next;
};

template <class E>
lowered_t<E> lower_node(graph& stages, const E& tree) {
  if constexpr (ends_elementwise<E>) {
    using form = typename region<E, false>::form;
    std::array<operand, std::size_t{form::inputs}> inputs;
    input_lowerer lowerer{stages, inputs.data()};
    region<E, false>::visit(tree, lowerer);
    return add_loop(stages, loop_body_of<form>(target_of(stages), E::op_type::name), tree.shape(),
                    inputs);
  } else if constexpr (composite_node<E>) {
    return lower(stages, expand(tree));
  } else {
    const lowering context{stages, tree.shape(), dtype_of<element_of<E>>};
    return boost::hana::unpack(tree.children(), [&](const auto&... children) {
      return tree.op().lower(context, lower(stages, children)...);
    });
  }
}

// Never inlined: a copy in each caller would only lengthen the compile.
template <class E>
[[gnu::noinline]] lowered_t<E> lower(graph& stages, const E& tree) {
  static_assert(!is_placeholder<E>,
                "weft::traced: only elementwise ops can take the function's arguments; use an "
                "ordinary function for the rest.");
  if constexpr (is_tensor_view<E>) {
    if (tree.owner()) keep_alive(stages, tree.owner());
    return add_input(stages, erase(tree));
  } else if constexpr (is_scalar<E>) {
    return add_scalar(stages, dtype_of<element_of<E>>, &tree.value);
  } else if constexpr (is_list<E>) {
    std::vector<operand> items;
    items.reserve(tree.items.size());
    for (const auto& item : tree.items) items.push_back(lower(stages, item));
    return items;
  } else if constexpr (ragged_operand<E>) {
    return lower_node(stages, tree);
  } else if constexpr (view_node<E>) {
    return settle(stages, lower_node(stages, tree));
  } else if constexpr (any_node<E>) {
    std::shared_ptr<const void> identity = tree.identity();
    if (!identity) return lower_node(stages, tree);
    if (const operand* known = recall(stages, identity.get())) return *known;
    const operand result = lower_node(stages, tree);
    remember(stages, std::move(identity), result);
    return result;
  } else {
    return {};
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
