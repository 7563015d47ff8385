// The views with their parameters as template arguments, so that static extents stay static.
#pragma once

#include <weft/ops/views/views.hpp>

namespace weft {
namespace detail {
inline namespace WEFT_BUILD {

template <auto Op, class X>
WEFT_BUILDS auto static_view(X&& x) {
  return node_from(known_op<std::remove_const_t<decltype(Op)>, Op>{},
                   hold_writable(std::forward<X>(x)));
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

template <index_t... Extents, detail::subject X>
WEFT_BUILDS auto reshape(X&& x) {
  WEFT_REQUIRE_OPERANDS("reshape", X)
  WEFT_REQUIRE(sizeof...(Extents) <= max_rank,
               "reshape: the rank can be at most 8; merge some axes.")
  return detail::static_view<reshape_op<sizeof...(Extents)>{{}, {{Extents...}}}>(
      std::forward<X>(x));
}

template <index_t First, index_t... Order, detail::subject X>
WEFT_BUILDS auto transpose(X&& x) {
  WEFT_REQUIRE_OPERANDS("transpose", X)
  WEFT_REQUIRE(1 + sizeof...(Order) == rank_of<X>,
               "transpose: the order has the wrong length; name each axis once.")
  return detail::static_view<transpose_op<rank_of<X>>{{}, {{First, Order...}}}>(std::forward<X>(x));
}

/// `x` with its axes reversed.
template <expression X>
WEFT_BUILDS auto transpose(X&& x) {
  constexpr auto order = []<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return shape_t<sizeof...(Axis)>{(-1 - index_t{Axis})...};
  }(std::make_index_sequence<rank_of<X>>{});
  WEFT_REQUIRE_OPERANDS("transpose", X)
  return make_node(known<transpose_op<rank_of<X>>{{}, {order}}>, std::forward<X>(x));
}

template <index_t... Extents, class X>
  requires((Extents >= 0) && ...)
WEFT_BUILDS auto broadcast_to(X&& x) {
  using own_type = detail::type_for<detail::operand_class_of<X>.type>;
  WEFT_REQUIRE_OPERANDS("broadcast_to", X)
  WEFT_REQUIRE(rank_of<X> <= sizeof...(Extents) && sizeof...(Extents) <= max_rank,
               "broadcast_to: the rank must be at least the operand's and at most 8; use reshape.")
  return detail::static_view<broadcast_to_op<sizeof...(Extents)>{{}, {{Extents...}}}>(
      detail::hold_as<own_type>("broadcast_to", std::forward<X>(x)));
}

template <index_t Axis, index_t Start, index_t Stop, index_t Step = 1, detail::subject X>
WEFT_BUILDS auto slice(X&& x) {
  WEFT_REQUIRE_OPERANDS("slice", X)
  return detail::static_view<slice_op{{}, {Axis, Start, Stop, Step}}>(std::forward<X>(x));
}

template <index_t Axis, index_t Size, index_t Step = 1, detail::subject X>
WEFT_BUILDS auto windows(X&& x) {
  WEFT_REQUIRE_OPERANDS("windows", X)
  WEFT_REQUIRE(rank_of<X> < max_rank,
               "windows: the result would have more than 8 axes; merge some.")
  return detail::static_view<windows_op{{}, {Axis, Size, Step}}>(std::forward<X>(x));
}

#define WEFT_STATIC_ADAPTOR(function)                                                \
  template <index_t... Numbers>                                                      \
  constexpr auto function() {                                                        \
    return adaptor([](auto x) { return weft::function<Numbers...>(std::move(x)); }); \
  }

WEFT_STATIC_ADAPTOR(reshape)
WEFT_STATIC_ADAPTOR(transpose)
WEFT_STATIC_ADAPTOR(broadcast_to)
WEFT_STATIC_ADAPTOR(slice)
WEFT_STATIC_ADAPTOR(windows)

#undef WEFT_STATIC_ADAPTOR

}  // namespace WEFT_BUILD
}  // namespace weft
