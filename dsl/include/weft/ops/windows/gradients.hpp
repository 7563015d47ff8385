// The gradients of convolution and pooling. Each skips the padding of the gradient that it is
// given.
#pragma once

#include <weft/ops/gradient/parts.hpp>
#include <weft/ops/windows/conv.hpp>

namespace weft::detail {

/// One field of each spatial axis.
inline spatial numbers_of(const window_grid& grid, index_t window_axis::* field) {
  dims numbers;
  for (int axis = max_spatial_axes - grid.rank; axis < max_spatial_axes; ++axis)
    numbers.push_back(grid[axis].*field);
  return numbers;
}

/// What the sum of each window is divided by, over the spatial axes of a result.
struct window_divisor {
  index_t operator()(index_t deep, index_t down, index_t across) const {
    return std::max<index_t>(
        counted(grid[0], deep) * counted(grid[1], down) * counted(grid[2], across), 1);
  }

  index_t counted(const window_axis& along, index_t window) const {
    if (counts_padding) return along.taps_before(window, along.extent + along.after);
    return along.taps_before(window, along.extent) - along.taps_before(window, 0);
  }

  window_grid grid;
  bool counts_padding;
};

/// Where the results on an axis lie, for the filter turned round to slide over them.
constexpr placement under_turned_filter(const window_axis& along) {
  return {along.windows, along.extent + along.span() - 1, along.span() - 1 - along.before,
          along.stride};
}

/// From the results of windows to their image.
constexpr axis_moves moves_to_image(const window_grid& grid) {
  axis_moves moves = same_axes.without(grid.channels_last ? grid.rank + 1 : 1);
  for (int axis = max_spatial_axes - grid.rank, own = grid.channels_last ? 1 : 2;
       axis < max_spatial_axes; ++axis) {
    const window_axis& along = grid[axis];
    moves = moves.stretching(own++, {1, along.stride, along.span() - along.stride - along.before});
  }
  return moves;
}

/// The gradient by the filters of `forward`, from its image and the gradient by its result.
struct filter_gradient_op {
  static constexpr std::string_view name = "conv by filters";
  conv_op forward;
  dims filters;

  template <class X, class G>
  layout<real_t<X, G>, X::rank> infer(const X&, const G&) const {
    return {to_array<X::rank>(filters)};
  }

  operand lower(const lowering& context, const operand& x, const padded_operand& g) const;

  WEFT_PER_BUILD auto vjp(const auto& w, const auto&, const auto& x, const auto& g) const {
    return std::tuple{
        conv_by_image(g, w, forward.grid_for(x.shape(), filters), forward.parameters.groups),
        make_node(forward, x, w)};
  }
};

/// Gives each window's element of a source to the first of its largest taps in an image or, if it
/// `takes`, picks them out again.
struct winners_op {
  static constexpr std::string_view name = "max_pool by image";
  window_grid grid;
  bool takes = false;

  template <class X, class Source>
  layout<real_t<X, Source>, X::rank> infer(const X& x, const Source&) const {
    return {takes ? to_array<X::rank>(grid.shape_for(x.shape()[0], channels_of(x.shape(), grid)))
                  : x.shape()};
  }

  operand lower(const lowering& context, const operand& x, const padded_operand& source) const;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto&) const {
    return std::tuple{no_gradient, make_node(winners_op{grid, !takes}, x, g)};
  }
};

inline namespace WEFT_BUILD {

inline int channel_axis_of(const window_grid& grid) {
  return grid.channels_last ? grid.rank + 1 : 1;
}

inline std::span<const window_axis> own_axes(const window_grid& grid) {
  return std::span(grid.axes).last(static_cast<std::size_t>(grid.rank));
}

/// `g`, spread out by the stride, under the filters turned round.
template <class W>
auto conv_by_image(const auto& g, const W& w, const window_grid& grid, index_t groups) {
  auto spacing = placing(g.shape());
  std::ranges::transform(own_axes(grid), spacing.axes.begin() + (grid.channels_last ? 1 : 2),
                         under_turned_filter);
  shape_t<W::rank> shape = w.shape();
  const auto grouped = weft::reshape(w, {groups, shape[0] / groups, shape[1], grid.taps()});
  shape[0] = groups * std::exchange(shape[1], shape[0] / groups);
  const auto turned =
      weft::transpose(weft::slice(grouped, 3, -1, -1 - grid.taps(), -1), {0, 2, 1, 3});
  const auto sums = weft::conv(make_node(spacing, g), weft::reshape(turned, shape),
                               {.dilation = numbers_of(grid, &window_axis::dilation),
                                .groups = groups,
                                .axis = channel_axis_of(grid)});
  return cleared_like(sums, g, moves_to_image(grid));
}

auto conv_by_filters(const auto& g, const auto& x, const auto& w, const conv_op& forward) {
  return make_node(filter_gradient_op{forward, dims(w.shape())}, x, g);
}

template <class G>
auto average_pool_by_image(const G& g, const window_grid& grid, bool counts_padding) {
  using T = element_of<G>;
  const auto divisors = weft::generate<T>({grid[0].windows, grid[1].windows, grid[2].windows},
                                          window_divisor{grid, counts_padding});
  const index_t channels = channels_of(g.shape(), grid);
  dims filters(std::array<index_t, 2>{channels, 1});
  for (const window_axis& along : own_axes(grid)) filters.push_back(along.taps);
  const auto shares = g / weft::reshape(divisors, to_array<G::rank>(grid.shape_for(1, 1)));
  return conv_by_image(cleared_like(shares, g),
                       weft::broadcast_to(T{1}, to_array<G::rank>(filters)), grid,
                       std::max<index_t>(channels, 1));
}

auto max_pool_by_image(const auto& g, const auto& x, const window_grid& grid) {
  return known_like(make_node(winners_op{grid}, x, g), g, moves_to_image(grid));
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
