// Turns a typed tree into a graph of stages. Only the loops of its regions are compiled here; the
// rest is calls into the library. Operands are lowered from left to right.
#pragma once

#include <weft/ops/targets.hpp>

#include <weft/compile/numbering.hpp>
#include <weft/compile/region.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/ops/lowering.hpp>
#include <weft/ops/statistics/reductions.hpp>

namespace weft::detail {

/// A built-in statistic of elementwise work, which the loop for that work may take itself.
template <class E>
inline constexpr bool pools_a_region = false;
template <class Op, class Child>
  requires(ends_elementwise<Child> &&
           !std::same_as<typename HWY_NAMESPACE::statistic_rule<Op::traits::pools::value,
                                                                element_of<Child>>::accumulating,
                         HWY_NAMESPACE::moments_rule>)
inline constexpr bool pools_a_region<node<Op, Child>> = Child::rank > 0;

/// The same, with a transpose between the two.
template <class E>
inline constexpr bool pools_a_transpose = false;
template <class Statistic, class T, std::size_t Count, bool Keep, std::size_t Rank, class Child>
inline constexpr bool
    pools_a_transpose<node<reduce_op<Statistic, T, Count, Keep>, node<transpose_op<Rank>, Child>>> =
        pools_a_region<node<reduce_op<Statistic, T, Count, Keep>, Child>>;

template <class E>
using pooled_operand_t =
    std::remove_cvref_t<decltype(std::declval<const E&>().template child<0>())>;

template <class E, summary Kind = E::op_type::traits::pools::value, class X = pooled_operand_t<E>>
using pooled_pattern =
    pooled<Kind,
           read_as<compute_t<typename HWY_NAMESPACE::statistic_rule<Kind, element_of<X>>::reads>,
                   typename region<X>::pattern>>;

template <class E>
concept may_have_padding = ragged_operand<E> || is_variable<E> || E::op_type::sets_padding;

/// A loop is named after the op that ends it.
template <class E>
inline constexpr std::string_view name_of_work = E::op_type::name;
template <class Child>
inline constexpr std::string_view name_of_work<node<label_op, Child>> = name_of_work<Child>;

/// Names new stages with `label`, unless it is empty, for as long as it lives.
class label_scope {
 public:
  label_scope(builder& into, std::string_view label) : current_(label_of(into)), outer_(current_) {
    if (!label.empty()) current_ = label;
  }
  label_scope(const label_scope&) = delete;
  ~label_scope() { current_ = outer_; }

 private:
  std::string_view& current_;
  std::string_view outer_;
};

inline namespace WEFT_BUILD {

template <class Form>
loop_kernel kernel_of(target_id target) {
  return WEFT_DISPATCH(target, make_loop<Form>)();
}

template <class E>
using lowered_t =
    std::conditional_t<is_list<E>, std::span<const operand>,
                       std::conditional_t<may_have_padding<E>, padded_operand, operand>>;

template <class E>
const lowered_t<E>& lower(builder& into, const E& tree);

/// What `make` returns, for as long as the graph lasts or, if it is an operand, its builder.
/// Lowering recurses as deep as the tree, so whatever is large is made here, in a frame that is
/// gone before the next level starts.
template <class Make>
[[gnu::noinline]] auto& kept(builder& into, const Make& make) {
  using T = decltype(make());
  if constexpr (std::is_trivially_destructible_v<T>) {
    auto memory = std::derived_from<T, operand> ? drafts_of(into) : arena_of(into);
    return *new (memory.allocate_object<T>()) T(make());
  } else {
    const box made(new T(make()));
    keep_alive(into, made.owner());
    return *static_cast<const T*>(made.get());
  }
}

/// The op of a node, for as long as the graph lasts.
template <class E>
const auto& lasting_op(builder& into, const E& tree) {
  if constexpr (knows_extents<E>) {
    if (!identity_of(tree)) return std::as_const(kept(into, [&] { return tree.op(); }));
  }
  if (const auto* identity = identity_of(tree)) keep_alive(into, *identity);
  return tree.op();
}

/// Lowers the inputs of regions, and lays them end to end.
struct input_lowerer : repetition {
  input_lowerer(builder& graph, int slots)
      : into(graph),
        next(drafts_of(graph).allocate_object<operand>(static_cast<std::size_t>(slots))) {}

  /// Describes the region that computes `tree`.
  template <class Region, class E>
  void describe(const E& tree, loop_result* result) {
    const operand* const first = next;
    Region::visit(tree, *this);
    using pattern = typename Region::pattern;
    new (result)
        loop_result{name_of_work<E>, &pattern_id<pattern>, {first, next}, dtype_of<element_of<E>>};
  }

  template <class E>
  void input(const E& tree) {
    std::construct_at(next++, lower(into, tree))->uniform = E::rank == 0;
  }

  template <class E>
  [[gnu::noinline]] void state(const E& owner) {
    std::construct_at(next++,
                      add_input(into, array_ref(&lasting_op(into, owner), dtype::uint8, {}, {})))
        ->uniform = true;
  }

  const auto& expansion(const auto& composite) {
    return kept(into, [&] { return expand(composite); });
  }

  /// The loop gets every label within it, and the inputs below a label get that one.
  template <class E, class Visit>
  void labelled(const E& tree, const Visit& visit) {
    const std::string& name = lasting_op(into, tree).parameters.name;
    const label_scope scope(into, name);
    visit();
    add_label(name);
  }

  void add_label(std::string_view name) {
    if (name.empty() || name == labels) return;
    labels = labels.empty() ? name : kept(into, [&] { return text(labels, ", ", name); });
  }

  builder& into;
  operand* next;
  std::string_view labels;
};

/// Adds the loop that shares work between the `Patterns`, if their inputs bear that out. Otherwise
/// it adds the loop that shares nothing, where `OrApart` allows.
template <bool OrApart, class... Patterns>
bool add_loop_of(const input_lowerer& inputs, shape_span shape, std::span<loop_result> results) {
  using sharing = sharing_of<Patterns...>;
  const label_scope scope(inputs.into, inputs.labels);
  const target_id target = target_of(inputs.into);
  if constexpr (!std::same_as<sharing, apart>) {
    if (inputs_agree(results, sharing::sources)) {
      add_loop(inputs.into, kernel_of<loop_of<sharing, Patterns...>>(target), shape, results,
               sharing::sources);
      return true;
    }
  }
  constexpr bool goes_apart = OrApart || std::same_as<sharing, apart>;
  if constexpr (goes_apart)
    add_loop(inputs.into, kernel_of<loop_of<apart, Patterns...>>(target), shape, results);
  return goes_apart;
}

template <class E, bool AtCostly = false>
const operand& lower_region(builder& into, const E& tree) {
  using own = region<E, border<E, AtCostly>>;
  input_lowerer inputs(into, own::pattern::size.inputs);
  loop_result* const result = drafts_of(into).allocate_object<loop_result>();
  inputs.describe<own>(tree, result);
  if constexpr (!AtCostly && may_repeat_work<E>) {
    if (inputs.repeats_in(tree.size())) return lower_region<E, true>(into, tree);
  }
  if (const operand* known = find_stored(into, *result)) return *known;
  add_loop_of<true, typename own::pattern>(inputs, tree.shape(), {result, 1});
  return result->value;
}

/// Makes `result`, which describes the operand of `tree`, the statistic that `tree` takes of it.
/// Declines if that operand is stored already, or if its groups do not suit a loop.
template <class E>
[[gnu::noinline]] bool try_pooling(builder& into, const E& tree, loop_result& result) {
  const auto& x = tree.template child<0>();
  result.groups = &kept(into, [&] { return tree.op().groups(x.rank); });
  result.name = E::op_type::name;
  result.what = statistic_for(target_of(into), E::op_type::traits::pools::value, result.type);
  return suits_a_loop(into, x.shape(), result) && find_stored(into, result) == nullptr;
}

/// Takes a statistic inside the loop of its operand, or gives null. A costly operand is stored if
/// something else may need it: reading it back from cache costs little beside it.
template <class E>
const operand* lower_pooled(builder& into, const E& tree) {
  using own = region<pooled_operand_t<E>>;
  if constexpr (own::pattern::size.costly == 0 ||
                requires { E::op_type::traits::is_only_reader; }) {
    input_lowerer inputs(into, own::pattern::size.inputs);
    loop_result* const result = drafts_of(into).allocate_object<loop_result>();
    inputs.describe<own>(tree.template child<0>(), result);
    if (try_pooling(into, tree, *result)) {
      add_loop_of<true, pooled_pattern<E>>(inputs, tree.template child<0>().shape(), {result, 1});
      return &kept(into, [&] { return add_reshape(into, result->value, tree.shape()); });
    }
  }
  return nullptr;
}

/// Takes the statistic before the transpose, so that it meets the loop of its operand.
template <class E>
const operand& lower_before_transpose(builder& into, const E& tree) {
  const auto& moved = tree.template child<0>();
  const per_axis<int> order = checked_permutation(moved.parameters().order);
  axis_list over{tree.parameters().axes};
  for (index_t& axis : over.values) axis = order[checked_axis(E::op_type::name, axis, moved.rank)];
  const operand& result =
      lower(into, kept(into, [&] {
              return reduce_node(tree.op().statistic, moved.template child<0>(), over, keepdims);
            }));
  return kept(into, [&] { return add_reshape(into, permuted(result, order), tree.shape()); });
}

template <class E>
const lowered_t<E>& lower_node(builder& into, const E& tree) {
  if constexpr (node_of<E, label_op> && !ends_elementwise<E>) {
    const label_scope scope(into, lasting_op(into, tree).parameters.name);
    return lower(into, tree.template child<0>());
  } else if constexpr (ends_elementwise<E>) {
    return lower_region(into, tree);
  } else if constexpr (requires { E::op_type::lowers_its_children; }) {
    return tree.op().lower_tree(into, tree);
  } else if constexpr (composite_node<E>) {
    return lower(into, kept(into, [&] { return expand(tree); }));
  } else if constexpr (pools_a_transpose<E>) {
    return lower_before_transpose(into, tree);
  } else {
    if constexpr (pools_a_region<E>) {
      if (const operand* result = lower_pooled(into, tree)) return *result;
    }
    const auto apply = [&](const auto&... operands) -> const lowered_t<E>& {
      return kept(into, [&]() -> lowered_t<E> {
        const lowering context{into, tree.shape(), dtype_of<element_of<E>>};
        if constexpr (view_node<E> && !may_have_padding<E>) {
          return settle(into, tree.op().lower(context, operands...));
        } else {
          return tree.op().lower(context, operands...);
        }
      });
    };
    return hana::unpack(tree.children(), [&](const auto&... children) -> auto& {
      // Braces lower the operands from left to right, with any compiler.
      return std::apply(apply,
                        std::tuple<decltype(lower(into, children))...>{lower(into, children)...});
    });
  }
}

// Never inlined: a copy in each caller would only lengthen the compile.
template <class E>
[[gnu::noinline]] const lowered_t<E>& lower(builder& into, const E& tree) {
  static_assert(!is_placeholder<E>,
                "weft::traced: only elementwise ops can take the function's arguments; use an "
                "ordinary function for the rest.");
  if constexpr (is_tensor_view<E>) {
    if (tree.owner()) keep_alive(into, tree.owner());
    return kept(into, [&] { return add_input(into, erase(tree)); });
  } else if constexpr (is_scalar<E>) {
    return kept(into, [&] { return add_scalar(into, dtype_of<element_of<E>>, &tree.value); });
  } else if constexpr (is_variable<E>) {
    return tree.entry->value;
  } else if constexpr (hides_a_tree<E>) {
    return tree.lower_hidden(into);
  } else if constexpr (is_list<E>) {
    operand* const items = drafts_of(into).allocate_object<operand>(tree.items.size());
    operand* next = items;
    for (const auto& item : tree.items) std::construct_at(next++, lower(into, item));
    return kept(into, [&] { return std::span<const operand>(items, next); });
  } else if constexpr (view_node<E>) {
    return lower_node(into, tree);
  } else if constexpr (any_node<E>) {
    const auto* const identity = identity_of(tree);
    if (identity == nullptr) return lower_node(into, tree);
    if (const operand* known = recall(into, identity->get())) return *known;
    const operand& result = lower_node(into, tree);
    remember(into, *identity, result);
    return result;
  } else {
    return kept(into, [] { return operand{}; });
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
