// Lowers a tree with static extents to a routine, from its type alone.
//
// The type gives a model: the same ops over stand-ins, which can be built in a constant expression.
// The model is then lowered as any tree is, by its regions and by each op's `expand` and `lower`.
#pragma once

#include <weft/compile/lower.hpp>

#include <weft/backend/routine/order.hpp>

namespace weft::detail {

/// Stands in a model for an elementwise op with members, which the routine finds through a slot.
template <class Op>
struct borrowed_op {
  static constexpr std::string_view name = Op::name;
  static constexpr typing rule = Op::rule;
  static constexpr int cost = Op::cost;
  static constexpr bool stands_in = true;
  using original = Op;

  int number;
};

/// Every costly op ends a region of a routine. Its result can then be shared, and so can its code.
template <class E>
using routine_region = region<E, border<E, true>>;

template <class E>
using routine_form = loop_of<apart, typename routine_region<E>::pattern>;

/// A builder that knows the forms of all the loops that it will be given.
template <class Forms>
struct model_builder;

template <class... Forms>
struct model_builder<scope<Forms...>> : routine_builder {
  template <class Form>
  static constexpr std::size_t index_of = [] {
    const bool matches[] = {std::same_as<Form, Forms>...};
    return static_cast<std::size_t>(std::ranges::find(matches, true) - matches);
  }();
};

inline namespace WEFT_BUILD {

template <class Builder, class E>
constexpr lowered_t<E> lower_model(Builder& into, const E& tree);

/// Lowers the inputs of a region.
template <class Builder, int Inputs>
struct model_visitor {
  constexpr void input(const auto& tree) { inputs[count++] = lower_model(into, tree); }

  constexpr void state(const auto& owner) {
    if constexpr (requires { owner.op().stands_in; }) {
      inputs[count++] = into.recall(owner.op().number, {});
    } else {
      decline_unless(false);
    }
  }

  static constexpr auto expansion(const auto& composite) { return expand(composite); }
  static constexpr void labelled(const auto&, const auto& visit) { visit(); }
  static constexpr void costly(index_t) {}

  Builder& into;
  operand inputs[std::size_t{Inputs}] = {};
  int count = 0;
};

template <class Op, class... Children>
concept lowers_to_routine =
    requires(const Op& op, basic_lowering<routine_builder> context,
             lowered_t<Children>... operands) { op.lower(context, operands...); };

template <class Op, class... Children>
constexpr auto lower_operation([[maybe_unused]] auto& into,
                               [[maybe_unused]] const node<Op, Children...>& tree) {
  using E = node<Op, Children...>;
  if constexpr (lowers_to_routine<Op, Children...>) {
    const basic_lowering<routine_builder> context{into, tree.shape(), dtype_of<element_of<E>>};
    return hana::unpack(tree.children(), [&](const auto&... children) -> lowered_t<E> {
      return tree.op().lower(context, lower_model(into, children)...);
    });
  } else {
    decline_unless(false);
    return operand{};
  }
}

template <class Builder, class E>
constexpr lowered_t<E> lower_model(Builder& into, [[maybe_unused]] const E& tree) {
  if constexpr (ends_elementwise<E>) {
    model_visitor<Builder, routine_region<E>::pattern::size.inputs> visitor{into};
    routine_region<E>::visit(tree, visitor);
    nest& loops = into.open(nest_kind::loop, tree.shape());
    loops.form = Builder::template index_of<routine_form<E>>;
    loops.cost = routine_form<E>::size.cost;
    for (const operand& input : visitor.inputs) into.read(loops, input);
    return into.close(dtype_of<element_of<E>>, tree.shape());
  } else if constexpr (composite_node<E>) {
    return lower_model(into, expand(tree));
  } else if constexpr (any_node<E>) {
    return lower_operation(into, tree);
  } else if constexpr (stands_in<E>) {
    return into.recall(tree.number, tree.shape());
  } else if constexpr (is_scalar<E>) {
    return add_literal(into, dtype_of<element_of<E>>, to_word(tree.value));
  } else {
    decline_unless(false);
    return {};
  }
}

template <class... A, class... B>
constexpr scope<A..., B...> operator+(scope<A...>, scope<B...>) {
  return {};
}

/// The forms of the loops that `lower_model` adds for a tree, or for a part of a region.
template <class Source>
inline constexpr auto forms_in = scope<>{};
template <class... Sources>
inline constexpr auto forms_in<std::tuple<Sources...>> = (scope<>{} + ... + forms_in<Sources>);
template <class E>
inline constexpr auto forms_in<input_part<E>> = forms_in<E>;
template <class E, class Border>
inline constexpr auto forms_in<region<E, Border>> = forms_in<typename region<E, Border>::parts>;
template <class Op, class... Children>
inline constexpr auto forms_in<node<Op, Children...>> = [] {
  using E = node<Op, Children...>;
  if constexpr (ends_elementwise<E>) {
    return scope<routine_form<E>>{} + forms_in<routine_region<E>>;
  } else if constexpr (composite_node<E>) {
    return forms_in<expansion_t<E>>;
  } else {
    return forms_in<std::tuple<Children...>>;
  }
}();

/// `make` gives the model of `E`, and `forms` has those of the loops that it adds on the way.
/// `fill` writes the words of a tree of that type, in the order in which `make` asks for them.
template <class E>
struct model {
  using type = std::conditional_t<is_placeholder<E>, E, stand_in_for<E>>;
  static constexpr scope<> forms{};

  static constexpr type make([[maybe_unused]] routine_builder& into) {
    if constexpr (is_placeholder<E>) {
      return {};
    } else {
      shape_t<E::rank> shape = static_shape<E>;
      for (index_t& extent : shape) extent = extent == dynamic ? batch_mark : extent;
      const home where = is_scalar<E> ? home::number : home::leaf;
      return {{}, shape, into.remember(add_slot(into, where, dtype_of<element_of<E>>, shape))};
    }
  }

  [[gnu::always_inline]] static void fill([[maybe_unused]] const E& leaf,
                                          [[maybe_unused]] auto& slots) {
    if constexpr (is_scalar<E>) {
      slots.add(to_word(leaf.value));
    } else if constexpr (!is_placeholder<E>) {
      slots.add(reinterpret_cast<word>(leaf.data()));
      if constexpr (volume(static_shape<E>) == dynamic) slots.count_items(leaf.shape()[0]);
    }
  }
};

/// The same for an operand that is lowered at once. An expansion then copies only its stand-in.
template <class E>
struct settled : model<E> {};

template <any_node E>
  requires(!ragged_operand<E>)
struct settled<E> : model<E> {
  using type = stand_in_for<typename model<E>::type>;
  static constexpr auto forms = model<E>::forms + forms_in<typename model<E>::type>;

  static constexpr type make(auto& into) {
    const auto tree = model<E>::make(into);
    return {{}, tree.shape(), into.remember(lower_model(into, tree))};
  }
};

template <class Op, class... Children>
struct model<node<Op, Children...>> {
  static constexpr bool has_state = is_elementwise_op<Op> && !std::is_empty_v<Op>;
  using op = std::conditional_t<has_state, borrowed_op<Op>, typename plain_op<Op>::type>;

  template <class Child>
  using child = std::conditional_t<is_elementwise_op<Op>, model<Child>, settled<Child>>;

  using type = node<op, typename child<Children>::type...>;
  static constexpr auto forms = (scope<>{} + ... + child<Children>::forms);

  static constexpr type make(auto& into) {
    // Another expansion might compute with the extent of the batch, which here is only a mark.
    if constexpr (composite_node<node<Op, Children...>> && !is_pure_op<Op>)
      decline_unless(((volume(static_shape<Children>) != dynamic) && ...));
    return type{make_op(into), child<Children>::make(into)...};
  }

  static constexpr op make_op([[maybe_unused]] routine_builder& into) {
    if constexpr (has_state) {
      return {into.remember(add_slot(into, home::number, dtype::uint64, {}))};
    } else {
      return Op{};
    }
  }

  [[gnu::always_inline]] static void fill(const node<Op, Children...>& tree, auto& slots) {
    if constexpr (has_state) slots.add(reinterpret_cast<word>(&tree.op()));
    fill_children(tree, slots, std::index_sequence_for<Children...>{});
  }

  template <std::size_t... Index>
  [[gnu::always_inline]] static void fill_children(const node<Op, Children...>& tree, auto& slots,
                                                   std::index_sequence<Index...>) {
    (model<Children>::fill(tree.template child<Index>(), slots), ...);
  }
};

template <class Child>
struct model<node<label_op, Child>> : model<Child> {
  [[gnu::always_inline]] static void fill(const node<label_op, Child>& tree, auto& slots) {
    model<Child>::fill(tree.template child<0>(), slots);
  }
};

}  // namespace WEFT_BUILD
}  // namespace weft::detail
