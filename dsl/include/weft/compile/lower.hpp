// Turns a typed tree into a graph of stages. Only the loops of its regions are compiled here; the
// rest is calls into the library.
#pragma once

#include <weft/ops/targets.hpp>

#include <weft/compile/region.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/ops/lowering.hpp>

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
    std::conditional_t<is_list<E>, std::span<const operand>,
                       std::conditional_t<ragged_operand<E>, padded_operand, operand>>;

template <class E>
const lowered_t<E>& lower(graph& stages, const E& tree);

/// What `make` returns, in the graph's memory. Lowering recurses as deep as the tree, so whatever
/// is large is made here, in a frame that is gone before the next level starts.
template <class Make>
[[gnu::noinline]] const auto& kept(graph& stages, const Make& make) {
  using T = decltype(make());
  if constexpr (std::is_trivially_destructible_v<T>) {
    return *new (arena_of(stages).allocate_object<T>()) T(make());
  } else {
    const std::shared_ptr<const T> made = std::allocate_shared<T>(arena_of(stages), make());
    keep_alive(stages, made);
    return *made;
  }
}

/// Lowers the inputs of a region as the region hands them over.
struct input_lowerer {
  template <class E>
  void input(const E& tree) {
    std::construct_at(next++, lower(stages, tree))->kind = E::rank == 0 ? input_kind::uniform
                                                           : grouped_input<E>
                                                               ? input_kind::grouped
                                                               : input_kind::streamed;
  }

  template <class E>
  [[gnu::noinline]] void state(const E& owner) {
    keep_alive(stages, owner.identity());
    const operand bytes = add_input(stages, array_ref(&owner.op(), dtype::uint8, {}, {}));
    std::construct_at(next++, bytes)->kind = input_kind::uniform;
  }

  template <class E>
  const auto& expansion(const E& composite) {
    return kept(stages, [&] { return expand(composite); });
  }

  graph& stages;
  operand* next;
};

template <class E>
const lowered_t<E>& lower_node(graph& stages, const E& tree) {
  if constexpr (ends_elementwise<E>) {
    using form = typename region<E, false>::form;
    constexpr auto count = std::size_t{form::inputs};
    const std::span inputs(arena_of(stages).allocate_object<operand>(count), count);
    input_lowerer lowerer{stages, inputs.data()};
    region<E, false>::visit(tree, lowerer);
    return kept(stages, [&] {
      const loop_body body = loop_body_of<form>(target_of(stages), E::op_type::name);
      return add_loop(stages, body, tree.shape(), inputs);
    });
  } else if constexpr (composite_node<E>) {
    return lower(stages, kept(stages, [&] { return expand(tree); }));
  } else {
    const auto apply = [&](const auto&... operands) -> const lowered_t<E>& {
      return kept(stages, [&]() -> lowered_t<E> {
        const lowering context{stages, tree.shape(), dtype_of<element_of<E>>};
        if constexpr (view_node<E> && !ragged_operand<E>) {
          return settle(stages, tree.op().lower(context, operands...));
        } else {
          return tree.op().lower(context, operands...);
        }
      });
    };
    return boost::hana::unpack(tree.children(), [&](const auto&... children) -> auto& {
      // Braces lower the operands from left to right, with any compiler.
      return std::apply(
          apply, std::tuple<decltype(lower(stages, children))...>{lower(stages, children)...});
    });
  }
}

// Never inlined: a copy in each caller would only lengthen the compile.
template <class E>
[[gnu::noinline]] const lowered_t<E>& lower(graph& stages, const E& tree) {
  static_assert(!is_placeholder<E>,
                "weft::traced: only elementwise ops can take the function's arguments; use an "
                "ordinary function for the rest.");
  if constexpr (is_tensor_view<E>) {
    if (tree.owner()) keep_alive(stages, tree.owner());
    return kept(stages, [&] { return add_input(stages, erase(tree)); });
  } else if constexpr (is_scalar<E>) {
    return kept(stages, [&] { return add_scalar(stages, dtype_of<element_of<E>>, &tree.value); });
  } else if constexpr (is_list<E>) {
    operand* const items = arena_of(stages).allocate_object<operand>(tree.items.size());
    operand* next = items;
    for (const auto& item : tree.items) std::construct_at(next++, lower(stages, item));
    return kept(stages, [&] { return std::span<const operand>(items, next); });
  } else if constexpr (view_node<E>) {
    return lower_node(stages, tree);
  } else if constexpr (any_node<E>) {
    std::shared_ptr<const void> identity = tree.identity();
    if (!identity) return lower_node(stages, tree);
    if (const operand* known = recall(stages, identity.get())) return *known;
    const operand& result = lower_node(stages, tree);
    remember(stages, std::move(identity), result);
    return result;
  } else {
    return kept(stages, [] { return operand{}; });
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
