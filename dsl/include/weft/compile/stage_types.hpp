// The stages of an expression, as a compile-time value.
#pragma once

#include <weft/compile/region.hpp>
#include <weft/expr/diagnostics.hpp>

#include <boost/hana/length.hpp>
#include <boost/hana/type.hpp>

namespace weft {
namespace detail {

/// A list of distinct types.
template <class... Types>
struct type_set {
  static constexpr auto tuple = boost::hana::tuple_t<Types...>;
};

template <class... Types, class Next>
auto operator|(type_set<Types...>, std::type_identity<Next>)
    -> std::conditional_t<(std::same_as<Types, Next> || ...), type_set<Types...>,
                          type_set<Types..., Next>>;

template <class... Types, class... More>
auto operator|(type_set<Types...>, type_set<More...>) {
  return decltype((type_set<Types...>{} | ... | std::type_identity<More>{})){};
}

template <class E>
struct stages_of {
  using type = type_set<>;
};

template <class... Trees>
auto stages_of_all(type_list<Trees...>) {
  return (type_set<>{} | ... | typename stages_of<Trees>::type{});
}

template <class E>
struct stages_of<list<E>> : stages_of<E> {};

template <class Op, class... Children>
struct stages_of<node<Op, Children...>> {
  using tree = node<Op, Children...>;

  static auto find() {
    if constexpr (ends_elementwise<tree>) {
      using loop = region<tree, false>;
      return stages_of_all(typename loop::inputs{}) | type_set<typename loop::form>{};
    } else if constexpr (composite_node<tree>) {
      return typename stages_of<expansion_t<tree>>::type{};
    } else if constexpr (is_view_op<Op>) {
      return stages_of_all(type_list<Children...>{});
    } else {
      return stages_of_all(type_list<Children...>{}) | type_set<Op>{};
    }
  }

  using type = decltype(find());
};

}  // namespace detail

/// A Hana tuple with a `type_c` for each distinct stage, producers first: the op of a contraction,
/// statistic or mask, and an unspecified type for each elementwise loop.
template <expression E>
inline constexpr auto stage_types = detail::stages_of<std::remove_cvref_t<E>>::type::tuple;

/// The number of distinct stages. It is 1 for an elementwise tree.
template <expression E>
inline constexpr std::size_t stage_count =
    std::max<std::size_t>(decltype(boost::hana::length(stage_types<E>))::value, 1);

}  // namespace weft
