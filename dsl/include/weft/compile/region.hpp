// Cuts a tree into elementwise regions. A region has the pattern of one result of a loop, and hands
// its inputs to a visitor in the order in which the pattern reads them.
#pragma once

#include <weft/compile/pattern.hpp>
#include <weft/ops/views/label.hpp>

namespace weft {

template <element T>
struct cast_op;

template <class... Placeholders>
struct call_op;

namespace detail {

template <class E>
using expansion_t = decltype(expand(std::declval<const E&>()));

/// Whether an expression ends in elementwise work, which a loop can take in.
template <class E>
inline constexpr bool ends_elementwise = elementwise_node<E>;
template <composite_node E>
inline constexpr bool ends_elementwise<E> = ends_elementwise<expansion_t<E>>;

/// How many stages other than loops lie between an expression and its leaves, at most.
template <class E>
inline constexpr int depth_of = 0;
template <class Op, class... Children>
inline constexpr int depth_of<node<Op, Children...>> = [] {
  constexpr bool is_stage =
      !is_elementwise_op<Op> && !is_view_op<Op> && !std::same_as<Op, label_op>;
  constexpr int own = std::max({0, depth_of<Children>...}) + (is_stage ? 1 : 0);
  if constexpr (composite_node<node<Op, Children...>>)
    return std::max(own, depth_of<expansion_t<node<Op, Children...>>>);
  return own;
}();

/// Whether a stage other than a loop needs `Part` before `E` can be computed. `Inside` is set below
/// such a stage. In `h + gemm2(h, w)` that holds for `h`.
template <class Part, class E, bool Inside = false>
inline constexpr bool is_used_earlier = false;
template <class Part, class Op, class... Children, bool Inside>
  requires(depth_of<node<Op, Children...>> + Inside > depth_of<Part>)
inline constexpr bool is_used_earlier<Part, node<Op, Children...>, Inside> = [] {
  using E = node<Op, Children...>;
  if constexpr (composite_node<E> && !Inside) {
    return is_used_earlier<Part, expansion_t<E>>;
  } else {
    constexpr bool below = Inside || !(is_elementwise_op<Op> || is_view_op<Op>);
    return (Inside && std::same_as<Part, E>) || (is_used_earlier<Part, Children, below> || ...);
  }
}();

/// Where a region ends: in the tree `Root`. With `AtCostly`, every costly op ends one too.
template <class Root, bool AtCostly = false>
struct border {};

/// Inside a traced function nothing can be cut out.
struct no_border {};

template <class E, class Border = border<E>>
struct region;

/// Repeated elementwise work can double a region at each step. Past this, it is cut and shared.
inline constexpr int most_region_operations = 128;

/// Work of a lower rank that costs this much is done once, rather than at each use.
inline constexpr int least_hoisted_cost = 4;

/// Whether a child is computed in the loop of its parent.
template <class Child, class Border>
inline constexpr bool joins = ends_elementwise<Child>;
template <class Child, class Root, bool AtCostly>
  requires ends_elementwise<Child>
inline constexpr bool joins<Child, border<Root, AtCostly>> = [] {
  using own = region<Child, border<Root, AtCostly>>;
  constexpr form_size size = own::pattern::size;
  if constexpr (size.operations > most_region_operations || (AtCostly && own::is_costly)) {
    return false;
  } else if constexpr (Child::rank < Root::rank) {
    return depth_of<Child> == 0 && size.cost < least_hoisted_cost;
  } else if constexpr (depth_of<Child> > 0 || size.costly > 0) {
    return !is_used_earlier<Child, Root>;
  } else {
    return true;  // Cheap work on leaves is quicker done again than stored.
  }
}();

template <class E>
struct input_part {
  static constexpr bool is_grouped = requires { requires E::op_type::is_grouped; };
  using pattern = input<element_of<E>, E::rank == 0 ? varying::never
                                       : is_grouped ? varying::by_groups
                                                    : varying::freely>;
  static constexpr bool reads_leaves = is_tensor_view<E> || is_scalar<E>;

  static constexpr void visit(const E& tree, auto& visitor) { visitor.input(tree); }
};

template <class E>
struct placeholder_part {
  using pattern = named<E, element_of<E>>;
  static constexpr bool reads_leaves = true;

  static constexpr void visit(const E&, auto&) {}
};

template <class Child, class Border>
using part = std::conditional_t<
    is_placeholder<Child>, placeholder_part<Child>,
    std::conditional_t<joins<Child, Border>, region<Child, Border>, input_part<Child>>>;

/// The op whose vector code runs, for one that may only stand in for it.
template <class Op>
struct original_of : std::type_identity<Op> {};
template <stands_in Op>
struct original_of<Op> : std::type_identity<typename Op::original> {};

/// The parts that the children of `E` are.
template <class E, bool IsCostly, class Indices, class... Parts>
struct children_parts;

template <class E, bool IsCostly, std::size_t... Index, class... Parts>
struct children_parts<E, IsCostly, std::index_sequence<Index...>, Parts...> {
  using parts = std::tuple<Parts...>;
  static constexpr bool is_costly = IsCostly;
  static constexpr bool reads_leaves = (Parts::reads_leaves && ...);

  template <class Op, class Types>
  using application =
      applied<typename original_of<Op>::type, typename Types::result_type,
              typename Types::operand_type, unnumbered,
              read_as<typename Types::template type_at<Index>, typename Parts::pattern>...>;

  static constexpr void visit(const E& parent, auto& visitor) {
    (Parts::visit(boost::hana::at_c<Index>(parent.children()), visitor), ...);
    if constexpr (IsCostly) visitor.costly(parent.size());
    if constexpr (!std::is_empty_v<typename E::op_type>) visitor.state(parent);
  }
};

template <class E, bool IsCostly, class... Parts>
using parts_of = children_parts<E, IsCostly, std::index_sequence_for<Parts...>, Parts...>;

template <class Op, class... Children, class Border>
  requires is_elementwise_op<Op>
struct region<node<Op, Children...>, Border>
    : parts_of<node<Op, Children...>, (Op::cost >= least_costly), part<Children, Border>...> {
  using pattern = typename contracted<
      typename region::template application<Op, promotion<Op::rule, Children...>>>::type;
};

template <class T, class Child, class Border>
  requires is_elementwise_op<cast_op<T>>
struct region<node<cast_op<T>, Child>, Border>
    : parts_of<node<cast_op<T>, Child>, false, part<Child, Border>> {
  using pattern = converted<T, typename part<Child, Border>::pattern>;
};

template <class... Names, class Body, class... Arguments, class Border>
  requires is_elementwise_op<call_op<Names...>>
struct region<node<call_op<Names...>, Body, Arguments...>, Border>
    : parts_of<node<call_op<Names...>, Body, Arguments...>,
               ends_costly<typename part<Body, no_border>::pattern>, part<Body, no_border>,
               part<Arguments, Border>...> {
  using pattern = call<typename part<Body, no_border>::pattern,
                       argument<Names, typename part<Arguments, Border>::pattern>...>;
};

template <class Child, class Border>
struct region<node<label_op, Child>, Border> : region<Child, Border> {
  static constexpr void visit(const node<label_op, Child>& tree, auto& visitor) {
    visitor.labelled(tree,
                     [&] { region<Child, Border>::visit(tree.template child<0>(), visitor); });
  }
};

template <class Op, class... Children, class Border>
  requires(!is_elementwise_op<Op>)
struct region<node<Op, Children...>, Border> : region<expansion_t<node<Op, Children...>>, Border> {
  static constexpr bool reads_leaves = false;

  static constexpr void visit(const node<Op, Children...>& composite, auto& visitor) {
    region<expansion_t<node<Op, Children...>>, Border>::visit(visitor.expansion(composite),
                                                              visitor);
  }
};

/// A costly op that is repeated along axes of extent 1 shows only in the shapes. A region that may
/// hold one is compiled a second time, cut at its costly ops.
template <class E>
inline constexpr bool may_repeat_work = [] {
  constexpr form_size whole = region<E>::pattern::size;
  if constexpr (E::rank >= 2 && whole.costly > int{region<E>::is_costly}) {
    constexpr form_size rest = region<E, border<E, true>>::pattern::size;
    return rest.costly != whole.costly && rest.streams > 1;
  }
  return false;
}();

/// Notes the size of the smallest costly part of a region.
struct repetition {
  void costly(index_t size) { smallest = std::min(smallest, size); }
  bool repeats_in(index_t size) const { return smallest <= size / 4; }

  index_t smallest = std::numeric_limits<index_t>::max();
};

}  // namespace detail
}  // namespace weft
