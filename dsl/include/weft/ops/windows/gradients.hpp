// The gradients of convolution and pooling, which are convolutions and a scatter.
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

/// Where the `count` results on an axis lie, for the filter turned round to slide over them.
constexpr placement under_turned_filter(const window_axis& along, index_t count) {
  return {count, along.extent + along.span() - 1, along.span() - 1 - along.before, along.stride};
}

inline namespace WEFT_BUILD {

/// `x` with axis `from` moved to `to`.
template <class X>
auto axis_moved(const X& x, int from, int to) {
  dims order(all_axes<X::rank>.values);
  order.insert(to, order.erase(from));
  return weft::transpose(x, to_array<X::rank>(order));
}

inline int channel_axis_of(const window_grid& grid) {
  return grid.channels_last ? grid.rank + 1 : 1;
}

/// `x`, placed on each spatial axis, from `first` on, as `rule(window_axis, extent)` says.
auto placed_in_space(const auto& x, int first, std::span<const window_axis> axes,
                     const auto& rule) {
  auto op = placing(x.shape());
  for (const window_axis& along : axes) {
    placement& own = op.axes.begin()[first++];
    own = rule(along, own.sparse);
  }
  return make_node(op, x);
}

inline std::span<const window_axis> own_axes(const window_grid& grid) {
  return std::span(grid.axes).last(static_cast<std::size_t>(grid.rank));
}

/// `g`, spread out by the stride, under the filters turned round.
template <class W>
auto conv_by_image(const auto& g, const W& w, const window_grid& grid, index_t groups) {
  const auto spaced =
      placed_in_space(g, grid.channels_last ? 1 : 2, own_axes(grid), under_turned_filter);
  shape_t<W::rank> shape = w.shape();
  const auto grouped = weft::reshape(w, {groups, shape[0] / groups, shape[1], grid.taps()});
  shape[0] = groups * std::exchange(shape[1], shape[0] / groups);
  const auto turned =
      weft::transpose(weft::slice(grouped, 3, -1, -1 - grid.taps(), -1), {0, 2, 1, 3});
  return weft::conv(spaced, weft::reshape(turned, shape),
                    {.dilation = numbers_of(grid, &window_axis::dilation),
                     .groups = groups,
                     .axis = channel_axis_of(grid)});
}

/// The images under `g` as their filters, with the batch as the channels.
template <class X>
auto conv_by_filters(const auto& g, const X& x, const window_grid& grid, index_t groups) {
  const auto images = axis_moved(x, channel_axis_of(grid), 0);
  shape_t<X::rank> shape = images.shape();
  const index_t channels = shape[0] / groups, pixels = volume(shape_span(shape).subspan(2));
  const auto grouped = weft::reshape(images, {groups, channels, shape[1], pixels});
  shape[0] = channels;
  shape[1] *= groups;
  const auto sums = weft::conv(weft::reshape(weft::transpose(grouped, {1, 0, 2, 3}), shape),
                               axis_moved(g, channel_axis_of(grid), 0),
                               {.stride = numbers_of(grid, &window_axis::dilation),
                                .padding = numbers_of(grid, &window_axis::before),
                                .padding_end = numbers_of(grid, &window_axis::after),
                                .dilation = numbers_of(grid, &window_axis::stride),
                                .groups = groups});
  return placed_in_space(
      axis_moved(sums, 0, 1), 2, own_axes(grid),
      [](const window_axis& along, index_t count) { return placement{count, along.taps}; });
}

template <class G>
auto average_pool_by_image(const G& g, const window_grid& grid, bool counts_padding) {
  using T = element_of<G>;
  const auto divisors = weft::generate<T>({grid[0].windows, grid[1].windows, grid[2].windows},
                                          window_divisor{grid, counts_padding});
  const index_t channels = channels_of(g.shape(), grid);
  dims filters(std::array<index_t, 2>{channels, 1});
  for (const window_axis& along : own_axes(grid)) filters.push_back(along.taps);
  return conv_by_image(g / weft::reshape(divisors, to_array<G::rank>(grid.shape_for(1, 1))),
                       weft::broadcast_to(T{1}, to_array<G::rank>(filters)), grid,
                       std::max<index_t>(channels, 1));
}

/// The taps of each window of [planes, depth, height, width], on three more axes. Padding is 0.
auto taps_of(const auto& volumes, const window_grid& grid) {
  const auto padded =
      placed_in_space(volumes, 1, grid.axes, [](const window_axis& along, index_t count) {
        return placement{count, (along.windows - 1) * along.stride + along.span(), along.before};
      });
  const auto slide = [&](int axis) {
    const window_axis& along = grid[axis];
    return weft::windows(axis + 1, along.span(), along.stride) |
           weft::slice(-1, 0, along.span(), along.dilation);
  };
  return padded | slide(0) | slide(1) | slide(2);
}

/// Each window gives its gradient to the first of its largest taps.
auto max_pool_by_image(const auto& g, const auto& y, const auto& x, const window_grid& grid) {
  const auto first = [&](const auto& images) {
    return axis_moved(images, channel_axis_of(grid), 1);
  };
  const index_t planes = x.shape()[0] * channels_of(x.shape(), grid),
                pixels = grid[0].extent * grid[1].extent * grid[2].extent;
  const auto volumes = [&](const auto& all, index_t count) {
    return weft::reshape(all, {count, grid[0].extent, grid[1].extent, grid[2].extent});
  };
  const auto values = taps_of(volumes(first(x), planes), grid);
  const auto numbers = taps_of(volumes(weft::iota<index_t>(pixels) + 1, 1), grid);
  const auto largest =
      weft::reshape(first(y), {planes, grid[0].windows, grid[1].windows, grid[2].windows, 1, 1, 1});
  const auto wins = numbers > 0 && (values == largest || weft::isnan(values));
  // A window that is all padding names one pixel past the last, which is then dropped.
  const auto winners = weft::min(weft::where(wins, numbers - 1, pixels), axes(4, 5, 6));
  const auto by_rows = [&](const auto& all) {
    return weft::reshape(all, {planes, grid.windows()});
  };
  const auto sums = scattered_along(
      by_rows(first(g)), weft::broadcast_to(element_of<decltype(g)>{}, {planes, pixels + 1}),
      by_rows(winners), 1);
  return axis_moved(weft::reshape(weft::slice(sums, 1, 0, pixels), first(x).shape()), 1,
                    channel_axis_of(grid));
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
