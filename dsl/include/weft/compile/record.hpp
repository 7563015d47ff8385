// Lowers a tree and puts it on the tape: an entry for each op, or for each elementwise region.
//
// An entry keeps its op over variables. That has one type in every layer of a model, and so has the
// code of its rule. `Order` is how many times the tree is yet to be differentiated: what a rule
// returns is recorded for one time fewer, and at 0 it is only lowered.
#pragma once

#include <weft/compile/lower.hpp>

#include <weft/compile/reach.hpp>
#include <weft/compile/tape.hpp>
#include <weft/ops/gradient/parts.hpp>

#include <set>

namespace weft::detail {

template <class Op>
concept stops_gradient = Op::stops_gradient;

/// Whether an expression may have a gradient by some tensor.
template <class E>
inline constexpr bool is_active =
    is_tensor_view<E> && requires { requires real_element<typename E::value_type>; };
template <class T, std::size_t Rank>
inline constexpr bool is_active<variable<T, Rank>> = real_element<T>;
template <class E>
inline constexpr bool is_active<list<E>> = is_active<E>;
template <class Op, class... Children>
inline constexpr bool is_active<node<Op, Children...>> =
    real_element<element_of<node<Op, Children...>>> && !stops_gradient<Op> &&
    (is_active<Children> || ...);

/// A tensor, or a view of one.
template <class E>
inline constexpr bool is_memory = is_tensor_view<E>;
template <is_view_op Op, class Child>
inline constexpr bool is_memory<node<Op, Child>> = is_memory<Child>;

template <class E>
using variable_for = variable<element_of<E>, E::rank,
                              is_active<E> ? activity::active
                              : is_weak<E> ? activity::weak
                                           : activity::constant>;

template <class E>
using gradient_variable = variable<compute_t<element_of<E>>, E::rank>;

/// An elementwise op with a rule or none, as against a traced function.
template <class E>
concept plain_elementwise = elementwise_node<E> && !requires { E::op_type::is_traced; };

template <class Child, class Parent, class Root>
concept joins_backward =
    plain_elementwise<Parent> && plain_elementwise<Child> && joins<Child, border<Root>>;

/// The number of variables in an op over variables.
template <class E>
inline constexpr std::size_t slots_in = 1;
template <class Op, class... Children>
inline constexpr std::size_t slots_in<node<Op, Children...>> = (0 + ... + slots_in<Children>);

template <class E>
inline constexpr bool has_rule = false;
template <class Op, class... Children>
  requires(expression<Children> && ...)
inline constexpr bool has_rule<node<Op, Children...>> = requires(
    const Op& op, gradient_variable<node<Op, Children...>> g, variable_for<node<Op, Children...>> y,
    variable_for<Children>... operands) { op.vjp(g, y, operands...); };

template <class E>
concept follows_its_expansion = is_active<E> && composite_node<E> && !has_rule<E>;

/// The first op of an active tree that has no rule, or `void`. It lets `grad` say so in a few
/// lines. One within an expansion is found only when that is recorded.
template <class E>
struct lacking : std::type_identity<void> {};

template <class... Es>
struct first_lacking : std::type_identity<void> {};
template <class E, class... Rest>
struct first_lacking<E, Rest...> : std::conditional_t<std::is_void_v<typename lacking<E>::type>,
                                                      first_lacking<Rest...>, lacking<E>> {};

template <class E>
struct lacking<list<E>> : lacking<E> {};

template <class E, class Op = typename E::op_type>
concept has_own_gradient =
    composite_node<E> || Op::is_traced || Op::takes_lists || Op::lowers_its_children || has_rule<E>;

template <class Op, class... Children>
  requires is_active<node<Op, Children...>>
struct lacking<node<Op, Children...>>
    : std::conditional_t<has_own_gradient<node<Op, Children...>>, first_lacking<Children...>,
                         std::type_identity<Op>> {};

template <class Op>
inline constexpr sentence no_rule =
    sentence{} + "weft::grad: " + Op::name +
    " has no gradient; give the op a member vjp, or wrap it in stop_gradient.";

inline namespace WEFT_BUILD {

template <int Order, class E>
variable_for<E> recorded(builder& into, const E& tree);

/// Notes the tensors that a tree reads with no gradient, which makes theirs 0 and not an error.
template <int Order, class E>
void mention(builder& into, [[maybe_unused]] const E& tree, std::vector<dependence>& uses,
             std::set<const void*>& seen) {
  if constexpr (is_memory<E> && is_active<E>) {
    uses.push_back({recorded<Order>(into, tree).entry});
  } else if constexpr (is_list<E>) {
    for (const auto& item : tree.items) mention<Order>(into, item, uses, seen);
  } else if constexpr (any_node<E>) {
    if (identity_of(tree) && !seen.insert(identity_of(tree)->get()).second) return;
    hana::unpack(tree.children(),
                 [&](const auto&... each) { (mention<Order>(into, each, uses, seen), ...); });
  }
}

/// What a rule has returned for one operand, as a value on the tape.
template <int Order, class Share>
const taped* recorded_share([[maybe_unused]] builder& into, [[maybe_unused]] const Share& share) {
  if constexpr (std::same_as<Share, no_gradient_t>) {
    return nullptr;
  } else if constexpr (expression<Share>) {
    return recorded<Order>(into, share).entry;
  } else {
    return std::visit([&](const auto& chosen) { return recorded_share<Order>(into, chosen); },
                      share);
  }
}

/// An operand of a rule. Arithmetic reads truth values as numbers of the gradient's type.
template <class Op, class T, std::size_t Position, class X>
auto rule_operand(const X& x) {
  if constexpr (is_elementwise_op<Op> && std::same_as<element_of<X>, bool>) {
    if constexpr (Op::rule == typing::selection && Position == 0) {
      return x;
    } else {
      return weft::cast<T>(x);
    }
  } else {
    return x;
  }
}

/// The gradient by the variable in `Slot` of `op`, whose value is `y`.
template <std::size_t Slot, class E, class G, class Y>
auto share_of([[maybe_unused]] const E& op, [[maybe_unused]] const G& g,
              [[maybe_unused]] const Y& y) {
  if constexpr (!is_active<E> || std::same_as<G, no_gradient_t>) {
    return no_gradient;
  } else if constexpr (is_variable<E>) {
    return g;
  } else if constexpr (!has_rule<E>) {
    misfit<no_rule<typename E::op_type>>{};
    return no_gradient;
  } else {
    return [&]<class Op, class... Children, std::size_t... K>(const node<Op, Children...>&,
                                                              std::index_sequence<K...>) {
      constexpr auto place = [] {
        std::pair<std::size_t, std::size_t> found{0, Slot};
        for (const std::array slots{slots_in<Children>...}; found.second >= slots[found.first];)
          found.second -= slots[found.first++];
        return found;
      }();
      const auto shares =
          op.op().vjp(g, y, rule_operand<Op, element_of<G>, K>(op.template child<K>())...);
      const auto& child = op.template child<place.first>();
      if constexpr (tuple_like<decltype(shares)>) {
        return share_of<place.second>(child, std::get<place.first>(shares), child);
      } else {
        return share_of<place.second>(child, shares, child);
      }
    }(op, std::make_index_sequence<decltype(hana::length(op.children()))::value>{});
  }
}

/// The gradient by the variable in `Slot` of `op`, on the tape.
template <int Order, std::size_t Slot, class E>
const taped* apply_rule(builder& into, const E& op, const taped& result, const taped& given) {
  // A user's rule does not expect its statistics and scans to leave anything out.
  constexpr bool is_users = composite_node<E> && !requires { E::op_type::heeds_padding; };
  const gradient_variable<E> g(is_users ? as_dense(into, given) : given);
  const auto share = share_of<Slot>(op, g, variable_for<E>(result));
  if constexpr (elementwise_node<E> && any_node<decltype(share)>) {
    return recorded<Order - 1>(into, cleared_like(share, g)).entry;
  } else {
    return recorded_share<Order - 1>(into, share);
  }
}

template <class E>
inline constexpr bool has_reaches = false;
template <class Op, class... Children>
inline constexpr bool has_reaches<node<Op, Children...>> =
    requires(builder& into, const Op& op, const arrival& g, const Children&... operands) {
      reaches_of(into, op, g, operands.entry->value...);
    };

template <class Op, class... Xs, std::size_t... K>
node<Op, Xs...> screened_operands(builder& into, const node<Op, Xs...>& op, const reaches& all,
                                  std::index_sequence<K...>) {
  return {op.op(), Xs(screened(into, *op.template child<K>().entry, all[K]))...};
}

template <int Order, class E, std::size_t Slot>
const taped* pull_slot(builder& into, const dependence& use, const taped& result,
                       const arrival& g) {
  const E& op = *static_cast<const E*>(use.state);
  if constexpr (has_reaches<E>) {
    const reaches all = hana::unpack(op.children(), [&](const auto&... xs) {
      return reaches_of(into, op.op(), g, xs.entry->value...);
    });
    const E safe = screened_operands(into, op, all, std::make_index_sequence<slots_in<E>>{});
    const taped* const share = apply_rule<Order, Slot>(into, safe, result, g.gradient);
    // An operand's padding may hide NaN in the other one from all the results that count.
    const bool is_padded = use.input->value.padding.rank() > 0;
    return share != nullptr && is_padded ? &screened(into, *share, all[Slot]) : share;
  } else {
    return apply_rule<Order, Slot>(into, op, result, g.gradient);
  }
}

/// `tree` over variables: its op, or all its elementwise work that the loop of `Root` does.
template <int Order, class Root, class E>
auto over_variables(builder& into, const E& tree, std::vector<dependence>& uses) {
  const auto part = [&]<class Child>(const Child& child) {
    if constexpr (joins_backward<Child, E, Root>) {
      return over_variables<Order, Root>(into, child, uses);
    } else {
      const variable_for<Child> input = recorded<Order>(into, child);
      uses.push_back({input.entry});
      return input;
    }
  };
  return hana::unpack(tree.children(), [&](const auto&... children) {
    // Braces take the operands from left to right.
    return node<typename E::op_type, decltype(part(children))...>{tree.op(), part(children)...};
  });
}

template <int Order, class E>
void add_rules(builder& into, const E& op, std::span<dependence> uses) {
  const E& lasting = kept(into, [&] { return op; });
  [&]<std::size_t... Slot>(std::index_sequence<Slot...>) {
    ((uses[Slot] = {uses[Slot].input, pull_slot<Order, E, Slot>, &lasting, E::op_type::name,
                    !elementwise_node<E>}),
     ...);
  }(std::make_index_sequence<slots_in<E>>{});
}

/// An op of any number of operands gives the gradient by one at a time. It is told the sum of the
/// shapes of those before it.
template <int Order, class E, class Item>
void add_item(builder& into, const E& tree, const Item& item, dims& before,
              std::vector<dependence>& uses) {
  if constexpr (is_list<Item>) {
    for (const auto& each : item.items) add_item<Order>(into, tree, each, before, uses);
  } else {
    using state = std::pair<typename E::op_type, dims>;
    dependence use{recorded<Order>(into, item).entry, nullptr,
                   &kept(into, [&] { return state(tree.op(), before); })};
    if constexpr (is_active<Item>) {
      use.pull = [](builder& graph, const dependence& own, const taped& y, const arrival& g) {
        const auto& [op, earlier] = *static_cast<const state*>(own.state);
        return recorded_share<Order - 1>(
            graph, op.vjp(gradient_variable<E>(g.gradient), variable_for<E>(y),
                          variable_for<Item>(*own.input), earlier));
      };
    }
    uses.push_back(use);
    for (int axis = 0; const index_t extent : item.shape()) before[axis++] += extent;
  }
}

/// Records the operands of a node, and gives its use of each.
template <int Order, class E>
std::vector<dependence> uses_in(builder& into, const E& tree) {
  std::vector<dependence> uses;
  if constexpr (!is_active<E>) {
    std::set<const void*> seen;
    mention<Order>(into, tree, uses, seen);
  } else if constexpr (requires { E::op_type::takes_lists; }) {
    dims before(max_axes, 0);
    hana::unpack(tree.children(), [&](const auto&... each) {
      (add_item<Order>(into, tree, each, before, uses), ...);
    });
  } else {
    const auto op = over_variables<Order, E>(into, tree, uses);
    add_rules<Order>(into, op, uses);
  }
  return uses;
}

template <int Order, class E>
const taped& record_node(builder& into, const E& tree) {
  if constexpr (is_active<E> && requires { E::op_type::lowers_its_children; }) {
    return tree.op().template record_tree<Order>(into, tree);
  } else if constexpr (is_active<E> && requires { E::op_type::is_traced; }) {
    return *recorded<Order>(into, E::op_type::inlined(tree)).entry;
  } else if constexpr (follows_its_expansion<E>) {
    return *recorded<Order>(into, expand(tree)).entry;
  } else {
    const std::vector<dependence> uses = uses_in<Order>(into, tree);
    return add_to_tape(into, lower(into, tree), uses, is_memory<E> && is_active<E>);
  }
}

template <int Order, class E>
[[gnu::noinline]] variable_for<E> recorded(builder& into, const E& tree) {
  if constexpr (is_variable<E>) {
    return variable_for<E>(*tree.entry);
  } else if constexpr (Order == 0 || !any_node<E>) {
    return variable_for<E>(add_to_tape(into, lower(into, tree), {}, Order > 0 && is_memory<E>));
  } else {
    if (!identity_of(tree)) return variable_for<E>(record_node<Order>(into, tree));
    const taped*& known = recorded_as(into, *identity_of(tree), Order);
    if (known == nullptr) known = &record_node<Order>(into, tree);
    return variable_for<E>(*known);
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
