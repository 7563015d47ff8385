// Computes results that are evaluated together in one loop: those that are stored, and the
// statistics that make up results of rank 0. Where the shapes or operands do not allow that, each
// keeps a loop of its own, and the scheduler joins them in cache.
#pragma once

#include <weft/compile/lower.hpp>

#include <boost/hana/filter.hpp>
#include <boost/hana/flatten.hpp>
#include <boost/hana/take_front.hpp>

namespace weft::detail {
inline namespace WEFT_BUILD {

/// A result that is stored as `T`. `value` is set once a loop computes it.
template <class T, class E>
struct stored_member {
  using operand_type = E;
  using pattern = cast_to<T, typename region<E>::pattern>;

  const E& operand_tree() const { return *tree; }

  bool try_completing(input_lowerer& inputs, loop_result& result) const {
    const bool is_new = find_stored(inputs.into, result) == nullptr;
    result.pattern = &pattern_id<pattern>;
    result.type = dtype_of<T>;
    return is_new;
  }

  void deliver(builder&, const loop_result& result) const { *value = &result.value; }

  const E* tree;
  const operand** value;
};

/// A statistic, which `lower` then recalls.
template <class E>
struct pooled_member {
  using operand_type = pooled_operand_t<E>;
  using pattern = pooled_pattern<E>;

  const operand_type& operand_tree() const { return tree->template child<0>(); }

  bool try_completing(input_lowerer& inputs, loop_result& result) const {
    inputs.add_label(label);
    return recall(inputs.into, tree->identity().get()) == nullptr &&
           try_pooling(inputs.into, *tree, result);
  }

  void deliver(builder& into, const loop_result& result) const {
    remember(into, tree->identity(),
             kept(into, [&] { return add_reshape(into, result.value, tree->shape()); }));
  }

  const E* tree;
  std::string_view label;
};

template <class E>
auto pooled_members(const E& tree, [[maybe_unused]] std::string_view label = {}) {
  constexpr bool combines_statistics = elementwise_node<E> && E::rank == 0 && depth_of<E> != 0;
  if constexpr (knows_extents<E>) {
    return hana::tuple<>{};  // It may have no identity to be recalled by.
  } else if constexpr (pools_a_region<E>) {
    return hana::make_tuple(pooled_member<E>{&tree, label});
  } else if constexpr (labelled<E>) {
    return pooled_members(tree.template child<0>(), tree.parameters().name);
  } else if constexpr (combines_statistics) {
    return hana::unpack(tree.children(), [&](const auto&... each) {
      return hana::flatten(hana::make_tuple(pooled_members(each, label)...));
    });
  } else {
    return hana::tuple<>{};
  }
}

/// What a tree that is written as `T` can have a joint loop compute.
template <class T, class E>
auto members_of(const E& tree, [[maybe_unused]] const operand** value) {
  if constexpr (ends_elementwise<E> && E::rank > 0) {
    return hana::make_tuple(stored_member<T, E>{&tree, value});
  } else {
    return pooled_members(tree);
  }
}

template <class... Members>
void add_joint_loop(builder& into, const Members&... members) {
  using patterns = scope<typename Members::pattern...>;
  const auto shape = std::array{members.operand_tree().shape()...}.front();
  if (((members.operand_tree().shape() != shape) || ...)) return;

  input_lowerer inputs(into, patterns::size.inputs);
  const std::span results(drafts_of(into).allocate_object<loop_result>(sizeof...(Members)),
                          sizeof...(Members));
  loop_result* next = results.data();
  (inputs.describe<region<typename Members::operand_type>>(members.operand_tree(), next++), ...);
  next = results.data();
  if (!(members.try_completing(inputs, *next++) && ...)) return;
  if (inputs.repeats_in(volume(shape)) || !belong_together(results)) return;

  // Sharing nothing pays only if the work is cheap; a separate loop may still share within itself.
  constexpr bool is_cheap = patterns::size.costly == 0;
  if (!add_loop_of<is_cheap, typename Members::pattern...>(inputs, shape, results)) return;
  next = results.data();
  (members.deliver(into, *next++), ...);
}

template <class... Members>
consteval std::size_t commonest_rank() {
  constexpr std::array ranks{Members::operand_type::rank...};
  return std::ranges::max(ranks, {},
                          [&](std::size_t rank) { return std::ranges::count(ranks, rank); });
}

template <std::size_t Rank>
inline constexpr auto has_rank =
    []<class Member>(const Member&) { return hana::bool_<Member::operand_type::rank == Rank>{}; };

/// Tries one loop for the members of the commonest rank.
template <class... Members>
void lower_jointly([[maybe_unused]] builder& into,
                   [[maybe_unused]] const hana::tuple<Members...>& members) {
  if constexpr (sizeof...(Members) > 1) {
    const auto alike = hana::filter(members, has_rank<commonest_rank<Members...>()>);
    hana::unpack(hana::take_front_c<max_loop_results>(alike), [&](const auto&... chosen) {
      if constexpr (sizeof...(chosen) > 1) add_joint_loop(into, chosen...);
    });
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
