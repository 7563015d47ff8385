// Views. They copy nothing; over a tensor, most can be destinations.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/expr/pipe.hpp>
#include <weft/ops/lowering.hpp>

#include <numeric>

namespace weft {
namespace detail {
inline namespace WEFT_BUILD {

/// Fills in the extent of `to` that is -1, if there is one.
constexpr void resolve_reshape(shape_span from, std::span<index_t> to) {
  const dims asked(to);
  const auto unknown = std::find(to.begin(), to.end(), -1);
  if (unknown != to.end()) *unknown = 1;
  if (std::any_of(to.begin(), to.end(), [](index_t extent) { return extent < 0; })) {
    fail("reshape", "shape ", asked, " may have one extent of -1 and no other negative one");
  }
  const index_t size = volume(from), given = checked_volume("reshape", to);
  if (unknown != to.end() && given > 0) *unknown = is_dynamic(size) ? dynamic : size / given;
  if (!may_equal(volume(to), size) || (unknown != to.end() && given == 0)) {
    fail("reshape", "shape ", from, " cannot become ", asked);
  }
}

constexpr per_axis<int> checked_permutation(shape_span order) {
  per_axis<int> axes;
  for (const index_t axis : order) {
    const int next = checked_axis("transpose", axis, order.size());
    if (std::count(axes.begin(), axes.end(), next) > 0)
      fail("transpose", "order ", order, " repeats an axis");
    axes.push_back(next);
  }
  return axes;
}

constexpr void check_broadcast(shape_span from, shape_span to) {
  checked_volume("broadcast_to", to);
  if (!stretches_to(from, to)) {
    fail("broadcast_to", "shape ", from, " does not broadcast to ", to);
  }
}

}  // namespace WEFT_BUILD
}  // namespace detail

template <std::size_t Rank>
struct reshape_op : view_op<> {
  static constexpr std::string_view name = "reshape";
  static constexpr std::string_view needs = "they must hold equally many elements";
  struct {
    shape_t<Rank> shape;
  } parameters;

  template <class X>
  constexpr layout<element_of<X>, Rank> infer(const X& x) const {
    shape_t<Rank> shape = parameters.shape;
    detail::resolve_reshape(x.shape(), shape);
    return {shape};
  }

  template <class Context>
  WEFT_PER_BUILD static constexpr detail::operand lower(const Context& context,
                                                        const detail::operand& x) {
    return add_reshape(context.into, x, context.shape);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x) const {
    return known_like(reshape(g, x.shape()), g, detail::moves_in_reshape(g.shape(), x.shape()));
  }
};

template <std::size_t Rank>
struct transpose_op : view_op<> {
  static constexpr std::string_view name = "transpose";
  static constexpr std::string_view needs = "the order must name each axis once";
  struct {
    shape_t<Rank> order;
  } parameters;

  template <class X>
  constexpr layout<element_of<X>, Rank> infer(const X& x) const {
    layout<element_of<X>, Rank> result{};
    auto extent = result.shape.begin();
    for (const int axis : detail::checked_permutation(parameters.order)) {
      *extent++ = x.shape()[static_cast<std::size_t>(axis)];
    }
    return result;
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context&, const detail::operand& x) const {
    return permuted(x, detail::checked_permutation(parameters.order));
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto&) const {
    const detail::axis_moves moves{detail::checked_permutation(parameters.order)};
    transpose_op back{};
    for (int axis = 0; axis < moves.to.rank(); ++axis)
      back.parameters.order.begin()[moves.to[axis]] = axis;
    return known_like(make_node(back, g), g, moves);
  }
};

template <std::size_t Rank>
struct broadcast_to_op : view_op<> {
  static constexpr std::string_view name = "broadcast_to";
  static constexpr std::string_view needs = "only extents of 1 can stretch";
  struct {
    shape_t<Rank> shape;
  } parameters;

  template <class X>
  constexpr layout<element_of<X>, Rank> infer(const X& x) const {
    detail::check_broadcast(x.shape(), parameters.shape);
    return {parameters.shape};
  }

  template <class Context>
  WEFT_PER_BUILD static constexpr detail::operand lower(const Context& context,
                                                        const detail::operand& x) {
    return broadcast(x, context.shape);
  }

  static auto vjp(const auto& g, const auto&, const auto&) { return g; }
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
  WEFT_PER_BUILD constexpr selection select(detail::shape_span shape) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, shape.size());
    const index_t extent = shape[static_cast<std::size_t>(axis)];
    if (parameters.step == 0) fail(name, "step is 0");
    if (is_dynamic(extent)) return {axis, 0, dynamic};
    const index_t step = std::clamp(parameters.step, -extent - 1, extent + 1);
    const index_t lowest = step > 0 ? 0 : -1;
    const auto clipped = [&](index_t position) {
      return std::clamp(position < 0 ? position + extent : position, lowest, extent + lowest);
    };
    const index_t first = clipped(parameters.start);
    const index_t distance = (clipped(parameters.stop) - first) * (step > 0 ? 1 : -1);
    return {axis, first, ceil_div(std::max<index_t>(distance, 0), step > 0 ? step : -step)};
  }

  template <class X>
  constexpr layout<element_of<X>, X::rank> infer(const X& x) const {
    shape_t<X::rank> shape = x.shape();
    const selection chosen = select(shape);
    shape[static_cast<std::size_t>(chosen.axis)] = chosen.count;
    return {shape};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context&, const detail::operand& x) const {
    const selection chosen = select(x.shape);
    return sliced(x, chosen.axis, chosen.first, chosen.count, parameters.step);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x) const {
    const selection chosen = select(x.shape());
    return among_zeros(g, chosen.axis, x.shape().begin()[chosen.axis], chosen.first,
                       parameters.step);
  }
};

struct windows_op : view_op<> {
  static constexpr std::string_view name = "windows";
  struct {
    index_t axis, size, step;
  } parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span shape) const {
    using namespace detail;
    const auto [axis, size, step] = parameters;
    dims result(shape);
    index_t& extent = result[checked_axis(name, axis, shape.size())];
    if (size < 1 || step < 1) fail(name, "size ", size, " and step ", step, " must be positive");
    if (!is_dynamic(extent)) {
      if (size > extent) fail(name, "size ", size, " exceeds axis ", axis, " of shape ", shape);
      extent = (extent - size) / step + 1;
    }
    result.push_back(size);
    checked_volume(name, result);
    return result;
  }

  template <class X>
  constexpr layout<element_of<X>, X::rank + 1> infer(const X& x) const {
    return {detail::to_array<X::rank + 1>(shape_for(x.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context,
                                                 const detail::operand& x) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, context.shape.size() - 1);
    return windowed(x, axis, context.shape[static_cast<std::size_t>(axis)], parameters.size,
                    parameters.step);
  }

  template <class X>
  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const X& x) const {
    const int axis = detail::checked_axis(name, parameters.axis, X::rank);
    const index_t size = parameters.size, step = parameters.step;
    const auto read = make_node(windows_op{{}, {0, size, step}}, indices_along(x, axis));
    return cleared_like(
        scattered_like(x, read, axis_moved(g, X::rank, axis + 1), axis), g,
        detail::axis_moves::keeping(X::rank).stretching(axis, {1, step, size - step}));
  }
};

struct constant_op : view_op<false> {
  static constexpr std::string_view name = "constant";

  template <class X>
  static constexpr layout<element_of<X>, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  template <class Context>
  WEFT_PER_BUILD static constexpr detail::operand lower(const Context& context,
                                                        const detail::operand& x) {
    return add_constant(context.into, x);
  }

  static auto vjp(const auto& g, const auto&, const auto&) { return g; }
};

inline namespace WEFT_BUILD {

/// The same elements, in row-major order, with another shape. One extent may be -1.
template <detail::subject X, std::integral Integer, std::size_t Rank>
constexpr auto reshape(X&& x, const std::array<Integer, Rank>& shape) {
  WEFT_REQUIRE_OPERANDS("reshape", X)
  WEFT_REQUIRE(Rank <= max_rank, "reshape: the rank can be at most 8; merge some axes.")
  return make_node(reshape_op<Rank>{{}, {detail::to_shape(shape)}}, std::forward<X>(x));
}

/// Axis k of the result is axis `order[k]` of `x`.
template <detail::subject X, std::integral Integer, std::size_t Rank>
constexpr auto transpose(X&& x, const std::array<Integer, Rank>& order) {
  WEFT_REQUIRE_OPERANDS("transpose", X)
  WEFT_REQUIRE(Rank == rank_of<X>,
               "transpose: the order has the wrong length; name each axis once.")
  return make_node(transpose_op<Rank>{{}, {detail::to_shape(order)}}, std::forward<X>(x));
}

/// `x` stretched to `shape` by NumPy's rule. A number keeps its own type.
template <class X, std::integral Integer, std::size_t Rank>
constexpr auto broadcast_to(X&& x, const std::array<Integer, Rank>& shape) {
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
  constexpr auto function(X&& x, const extent(&extents)[Rank]) {          \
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
constexpr auto slice(X&& x, extent axis, extent start, extent stop, extent step = 1) {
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
constexpr auto windows(X&& x, extent axis, extent size, extent step = 1) {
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
WEFT_BUILDS auto constant(const X& x) {
  WEFT_REQUIRE_OPERANDS("constant", X)
  return make_node(detail::known_op<constant_op>{}, x);
}

inline auto constant() { return WEFT_ADAPT(constant); }

}  // namespace WEFT_BUILD
}  // namespace weft
