// The ops that only gradient rules are spelled in. Each has a rule too.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/ops/elementwise/gradients.hpp>
#include <weft/ops/statistics/spelled.hpp>
#include <weft/ops/views/indexing.hpp>

namespace weft {

namespace detail {

enum class padding_change {
  clear,    ///< Adds the padding of another operand, and writes zeros there
  declare,  ///< Adds it to a value that has zeros there already
  replace,  ///< Takes just that padding, whatever lies in it
  level,    ///< Turns padding past a diagonal into zeros that count
};

/// Padding travels backward with a gradient, so that it costs nothing and its NaN reaches nothing.
struct padding_op : view_op<false> {
  static constexpr std::string_view name = "padding";
  static constexpr bool sets_padding = true;
  padding_change change;
  axis_moves moves;

  template <class X, class Source>
  static layout<element_of<X>, X::rank> infer(const X& x, const Source&) {
    return {x.shape()};
  }

  padded_operand lower(const lowering& context, const padded_operand& x,
                       const padded_operand& source) const;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto& y, const auto&, const auto&) const {
    return std::tuple{make_node(padding_op{{}, padding_change::clear, same_axes}, g, y),
                      no_gradient};
  }
};

/// Index i of the sparse side is index `start + i * step` of the dense side, if it has one.
struct placement {
  index_t sparse;
  index_t dense;
  index_t start = 0;
  index_t step = 1;
};

operand add_placement(builder& into, operand x, std::span<const placement> axes, bool takes);

/// Puts its operand's elements among zeros or, if it `takes`, picks them out again.
template <std::size_t Rank>
struct place_op {
  static constexpr std::string_view name = "place";
  std::array<placement, Rank> axes;
  bool takes = false;

  template <class X>
  layout<element_of<X>, Rank> infer(const X&) const {
    layout<element_of<X>, Rank> result{};
    std::ranges::transform(axes, result.shape.begin(),
                           takes ? &placement::sparse : &placement::dense);
    return result;
  }

  operand lower(const lowering& context, const operand& x) const {
    return add_placement(context.into, x, axes, takes);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto&) const {
    return make_node(place_op{axes, !takes}, g);
  }
};

/// Each group's value, repeated over its run of `widths` elements on each axis.
struct spread_op : view_op<false> {
  static constexpr std::string_view name = "spread";
  static constexpr bool is_grouped = true;
  dims widths;

  template <class X>
  layout<element_of<X>, X::rank> infer(const X& x) const {
    dims shape(x.shape());
    for (int axis = 0; axis < widths.rank(); ++axis)
      shape[axis] *= std::max<index_t>(widths[axis], 1);
    return {to_array<X::rank>(shape)};
  }

  WEFT_PER_BUILD operand lower(const lowering&, operand x) const {
    for (int axis = 0; axis < widths.rank(); ++axis) {
      if (widths[axis] > 1) x = spread(x, axis, widths[axis]);
    }
    return x;
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto&) const {
    return summed_runs(g, widths);
  }
};

/// How many live elements each group has.
struct count_op {
  static constexpr std::string_view name = "count";
  static constexpr bool stops_gradient = true;
  grouping groups;

  template <class X>
  layout<real_t<X>, X::rank> infer(const X& x) const {
    return summary_op<summary::sum>{groups}.infer(x);
  }

  operand lower(const lowering& context, const padded_operand& x) const;
};

inline namespace WEFT_BUILD {

/// `g * factor`, but 0 where `g` is. So what a `where` or a mask discards cannot come back as NaN.
auto times(const auto& g, const auto& factor) { return elementwise(chain_op{}, g, factor); }

/// `x`, with zeros where `source` has padding.
auto cleared_like(const auto& x, const auto& source, const axis_moves& moves = same_axes) {
  return make_node(padding_op{{}, padding_change::clear, moves}, x, source);
}

/// The same, for an `x` that is known to have those zeros.
auto known_like(const auto& x, const auto& source, const axis_moves& moves = same_axes) {
  return make_node(padding_op{{}, padding_change::declare, moves}, x, source);
}

/// `x`, for a statistic or a scan that is to leave out just the padding of `source`.
auto live_like(const auto& x, const auto& source) {
  return make_node(padding_op{{}, padding_change::replace, same_axes}, x, source);
}

/// `x`, for a product that takes it transposed, and would be slow to follow a diagonal.
auto levelled(const auto& x) {
  return make_node(padding_op{{}, padding_change::level, same_axes}, x, x);
}

template <class X>
auto zeros_like(const X& x) {
  return weft::broadcast_to(compute_t<element_of<X>>{}, x.shape());
}

/// A `place_op` that changes nothing yet.
template <std::size_t Rank>
place_op<Rank> placing(const shape_t<Rank>& shape) {
  place_op<Rank> op{};
  std::ranges::transform(shape, op.axes.begin(),
                         [](index_t extent) { return placement{extent, extent}; });
  return op;
}

/// `g` among zeros on one axis, which then has `extent` elements.
auto among_zeros(const auto& g, int axis, index_t extent, index_t start, index_t step = 1) {
  auto op = placing(g.shape());
  op.axes.begin()[axis] = {g.shape().begin()[axis], extent, start, step};
  return known_like(
      make_node(op, g), g,
      step > 0 ? same_axes.stretching(axis, {1, step, start - step + 1}) : same_axes.without(axis));
}

auto spread_over(const auto& x, const grouping& groups) {
  return make_node(spread_op{{}, groups.widths}, x);
}

auto summed_runs(const auto& g, dims widths) {
  while (std::cmp_less(widths.rank(), g.rank)) widths.push_back(1);
  for (index_t& width : widths) width = std::max<index_t>(width, 1);
  return summarized<summary::sum>(g, {widths});
}

auto divisors_of(const auto& x, const grouping& groups) {
  return weft::maximum(make_node(count_op{groups}, x), 1);
}

auto indices_along(const auto& x, int axis) { return weft::iota<index_t>(x.shape().begin()[axis]); }

/// `x` with axis `from` moved to `to`, and its padding with it.
template <class X>
auto axis_moved(const X& x, int from, int to) {
  dims order(all_axes<X::rank>.values);
  order.insert(to, order.erase(from));
  axis_moves moves = same_axes;
  for (int axis = 0; axis < order.rank(); ++axis) moves.to[static_cast<int>(order[axis])] = axis;
  return known_like(weft::transpose(x, to_array<X::rank>(order)), x, moves);
}

/// The gradient by `x` of `gather(x, indices)`. Only a user's indices need checking, which computes
/// them and all that they depend on first, padding included.
template <class X>
auto scattered_like(const X& x, const auto& indices, const auto& g, int axis, bool checks = false) {
  axis = checked_axis(gather_op::name, axis, X::rank);
  return cleared_like(make_node(scatter_add_op{{axis}, checks}, zeros_like(x), indices, g), g,
                      replacing(axis, indices.rank, 1));
}

/// Each element's index on `axis`. It broadcasts with `x`.
template <class X>
auto indices_beside(const X& x, int axis) {
  dims shape(X::rank, 1);
  shape[axis] = x.shape().begin()[axis];
  return weft::reshape(indices_along(x, axis), to_array<X::rank>(shape));
}

/// The gradient by `x` of `take_along_axis(x, indices)`, for int64 indices that are all good.
template <class X>
auto scattered_along(const auto& g, const X& x, const auto& indices, int axis) {
  dims strides = dense_strides(x.shape());
  const index_t stride = std::exchange(strides[axis], 0);
  for (int each = 0; each < strides.rank(); ++each)
    strides[each] *= x.shape().begin()[each] == 1 ? 0 : 1;
  const auto rows =
      weft::generate<index_t>(g.shape(), position_among<X::rank>{to_array<X::rank>(strides)});
  const auto sums =
      make_node(scatter_add_op{{}, false}, weft::reshape(zeros_like(x), {volume(x.shape())}),
                rows + indices * stride, g);
  return known_like(weft::reshape(sums, x.shape()), g, same_axes.without(axis));
}

}  // namespace WEFT_BUILD
}  // namespace detail
}  // namespace weft
