// Views. They copy nothing; over a tensor, most can be destinations.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {
namespace detail {

void resolve_reshape(shape_span from, std::span<index_t> to);
per_axis<int> checked_permutation(shape_span order);
void check_broadcast(shape_span from, shape_span to);

}  // namespace detail

template <std::size_t Rank>
struct reshape_op : view_op<> {
  static constexpr std::string_view name = "reshape";
  struct {
    shape_t<Rank> shape;
  } parameters;

  template <class X>
  layout<element_of<X>, Rank> infer(const X& x) const {
    shape_t<Rank> shape = parameters.shape;
    detail::resolve_reshape(x.shape(), shape);
    return {shape};
  }

  static detail::operand lower(const detail::lowering& context, const detail::operand& x) {
    return add_reshape(context.into, x, context.shape);
  }
};

template <std::size_t Rank>
struct transpose_op : view_op<> {
  static constexpr std::string_view name = "transpose";
  struct {
    shape_t<Rank> order;
  } parameters;

  template <class X>
  layout<element_of<X>, Rank> infer(const X& x) const {
    layout<element_of<X>, Rank> result{};
    auto extent = result.shape.begin();
    for (const int axis : detail::checked_permutation(parameters.order)) {
      *extent++ = x.shape()[static_cast<std::size_t>(axis)];
    }
    return result;
  }

  detail::operand lower(const detail::lowering&, const detail::operand& x) const {
    return permuted(x, detail::checked_permutation(parameters.order));
  }
};

template <std::size_t Rank>
struct broadcast_to_op : view_op<> {
  static constexpr std::string_view name = "broadcast_to";
  struct {
    shape_t<Rank> shape;
  } parameters;

  template <class X>
  layout<element_of<X>, Rank> infer(const X& x) const {
    detail::check_broadcast(x.shape(), parameters.shape);
    return {parameters.shape};
  }

  static detail::operand lower(const detail::lowering& context, const detail::operand& x) {
    return broadcast(x, context.shape);
  }
};

struct slice_op : view_op<> {
  static constexpr std::string_view name = "slice";
  struct {
    index_t axis, start, stop, step;
  } parameters;

  /// The indices that the slice selects from a tensor of this shape.
  struct selection {
    int axis;
    index_t first;
    index_t count;
  };
  selection select(detail::shape_span shape) const;

  template <class X>
  layout<element_of<X>, X::rank> infer(const X& x) const {
    shape_t<X::rank> shape = x.shape();
    const selection chosen = select(shape);
    shape[static_cast<std::size_t>(chosen.axis)] = chosen.count;
    return {shape};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x) const;
};

struct windows_op : view_op<> {
  static constexpr std::string_view name = "windows";
  struct {
    index_t axis, size, step;
  } parameters;

  detail::dims shape_for(detail::shape_span shape) const;

  template <class X>
  layout<element_of<X>, X::rank + 1> infer(const X& x) const {
    return {detail::to_array<X::rank + 1>(shape_for(x.shape()))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x) const;
};

struct constant_op : view_op<false> {
  static constexpr std::string_view name = "constant";

  template <class X>
  static layout<element_of<X>, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  static detail::operand lower(const detail::lowering& context, const detail::operand& x) {
    return add_constant(context.into, x);
  }
};

inline namespace WEFT_BUILD {

/// The same elements, in row-major order, with another shape. One extent may be -1.
template <detail::subject X, std::integral Integer, std::size_t Rank>
auto reshape(X&& x, const std::array<Integer, Rank>& shape) {
  WEFT_REQUIRE_OPERANDS("reshape", X)
  WEFT_REQUIRE(Rank <= max_rank, "reshape: the rank can be at most 8; merge some axes.")
  return make_node(reshape_op<Rank>{{}, {detail::to_shape(shape)}}, std::forward<X>(x));
}

/// Axis k of the result is axis `order[k]` of `x`.
template <detail::subject X, std::integral Integer, std::size_t Rank>
auto transpose(X&& x, const std::array<Integer, Rank>& order) {
  WEFT_REQUIRE_OPERANDS("transpose", X)
  WEFT_REQUIRE(Rank == rank_of<X>,
               "transpose: the order has the wrong length; name each axis once.")
  return make_node(transpose_op<Rank>{{}, {detail::to_shape(order)}}, std::forward<X>(x));
}

/// `x` stretched to `shape` by NumPy's rule. A number keeps its own type.
template <class X, std::integral Integer, std::size_t Rank>
auto broadcast_to(X&& x, const std::array<Integer, Rank>& shape) {
  using own_type = detail::type_for<detail::operand_class_of<X>.type>;
  WEFT_REQUIRE_OPERANDS("broadcast_to", X)
  WEFT_REQUIRE(rank_of<X> <= Rank && Rank <= max_rank,
               "broadcast_to: the rank must be at least the operand's and at most 8; use reshape.")
  if constexpr (number<X>) {
    return weft::broadcast_to(detail::hold_as<own_type>("broadcast_to", x), shape);
  } else {
    return make_node(broadcast_to_op<Rank>{{}, {detail::to_shape(shape)}}, std::forward<X>(x));
  }
}

/// Lets a view that takes an array of extents take braces too, and gives it adaptors.
#define WEFT_BRACED_VIEW(function)                                        \
  template <class X, std::size_t Rank>                                    \
  auto function(X&& x, const extent(&extents)[Rank]) {                    \
    return weft::function(std::forward<X>(x), detail::to_shape(extents)); \
  }                                                                       \
  template <std::integral Integer, std::size_t Rank>                      \
  auto function(const std::array<Integer, Rank>& extents) {               \
    return WEFT_ADAPT(function, extents);                                 \
  }                                                                       \
  template <std::size_t Rank>                                             \
  auto function(const extent(&extents)[Rank]) {                           \
    return weft::function(detail::to_shape(extents));                     \
  }

WEFT_BRACED_VIEW(reshape)
WEFT_BRACED_VIEW(transpose)
WEFT_BRACED_VIEW(broadcast_to)

#undef WEFT_BRACED_VIEW

/// `x[start:stop:step]` on one axis, as in Python: negative positions count from the end, and
/// those beyond it are clipped. Throws if `step` is 0.
template <detail::subject X>
auto slice(X&& x, extent axis, extent start, extent stop, extent step = 1) {
  WEFT_REQUIRE_OPERANDS("slice", X)
  return make_node(slice_op{{}, {axis.value, start.value, stop.value, step.value}},
                   std::forward<X>(x));
}

inline auto slice(extent axis, extent start, extent stop, extent step = 1) {
  return WEFT_ADAPT(slice, axis, start, stop, step);
}

/// Sliding windows of `size` elements, `step` apart. `axis` comes to count the windows, and a new
/// last axis runs over each. Throws unless `size` and `step` are positive and one window fits.
template <detail::subject X>
auto windows(X&& x, extent axis, extent size, extent step = 1) {
  WEFT_REQUIRE_OPERANDS("windows", X)
  WEFT_REQUIRE(rank_of<X> < max_rank,
               "windows: the result would have more than 8 axes; merge some.")
  return make_node(windows_op{{}, {axis.value, size.value, step.value}}, std::forward<X>(x));
}

inline auto windows(extent axis, extent size, extent step = 1) {
  return WEFT_ADAPT(windows, axis, size, step);
}

/// Promises that `x` will not change while a plan lives, so that the plan packs it once.
template <detail::subject X>
auto constant(const X& x) {
  WEFT_REQUIRE_OPERANDS("constant", X)
  return make_node(constant_op{}, x);
}

inline auto constant() { return WEFT_ADAPT(constant); }

}  // namespace WEFT_BUILD
}  // namespace weft
