// The stages of an expression, as a compile-time value.
#pragma once

#include <weft/compile/region.hpp>

#include <boost/hana/append.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/length.hpp>
#include <boost/hana/type.hpp>

namespace weft {
namespace detail {

/// Adds a type to a tuple of them, unless it is there.
inline constexpr auto insert_type = []<class... Known, class Next>(
                                        boost::hana::tuple<Known...> known, Next next) {
  if constexpr ((std::same_as<Known, Next> || ...)) {
    return known;
  } else {
    return boost::hana::append(known, next);
  }
};

/// The stages that a tree, or a part of a region, needs.
template <class Source>
inline constexpr auto stages_of = boost::hana::tuple<>{};

template <class... Sources>
inline constexpr auto stages_of<std::tuple<Sources...>> = boost::hana::fold_left(
    boost::hana::make_tuple(stages_of<Sources>...), boost::hana::tuple<>{},
    [](auto known, auto more) { return boost::hana::fold_left(more, known, insert_type); });

template <class E>
inline constexpr auto stages_of<list<E>> = stages_of<E>;

/// Elementwise work on leaves counts as part of the loop that uses it, even if it is done apart.
template <class E>
  requires(!ends_elementwise<E> || depth_of<E> > 0)
inline constexpr auto stages_of<input_part<E>> = stages_of<E>;

template <class E, class Border>
inline constexpr auto stages_of<region<E, Border>> = stages_of<typename region<E, Border>::parts>;

template <class Op, class... Children>
inline constexpr auto stages_of<node<Op, Children...>> = [] {
  using tree = node<Op, Children...>;
  if constexpr (ends_elementwise<tree>) {
    return insert_type(stages_of<region<tree>>,
                       boost::hana::type_c<typename region<tree>::pattern>);
  } else if constexpr (composite_node<tree>) {
    return stages_of<expansion_t<tree>>;
  } else if constexpr (is_view_op<Op>) {
    return stages_of<std::tuple<Children...>>;
  } else {
    return insert_type(stages_of<std::tuple<Children...>>, boost::hana::type_c<Op>);
  }
}();

}  // namespace detail

/// A Hana tuple with a `type_c` for each distinct stage, producers first: the op of a contraction,
/// statistic or mask, and an unspecified type for each elementwise loop.
template <expression E>
inline constexpr auto stage_types = detail::stages_of<std::remove_cvref_t<E>>;

/// The number of distinct stages. It is 1 for an elementwise tree.
template <expression E>
inline constexpr std::size_t stage_count =
    std::max<std::size_t>(decltype(boost::hana::length(stage_types<E>))::value, 1);

}  // namespace weft
