// Works out from the zeros of a gradient which elements of an op's operands it reaches.
#include <weft/compile/reach.hpp>

#include "eval/gradient_arithmetic.hpp"

#include <weft/ops/windows/gradients.hpp>

namespace weft::detail {
namespace {

bool has_padding(const arrival& g) {
  const padded_operand& value = g.gradient.value;
  return volume(value.shape) > 0 && (g.has_lost_padding || value.padding.rank() > 0);
}

/// A number for each line of `g` along `axis`, or each run of `width` in it, which is 0 if all of
/// that is.
operand any_along(builder& into, const padded_operand& g, int axis,
                  index_t width = grouping::whole) {
  padded_operand marks = magnitudes(into, g);
  // Other padding would cut the lines into pieces, which costs more than reading its zeros.
  for (const limit& end : g.padding) {
    if (end.rising_run == 0 && end.batch_axis != axis) marks.padding.push_back(end);
  }
  grouping lines{dims(g.rank(), 1)};
  lines.widths[axis] = width;
  return add_statistic(into, marks, lines, statistic_for(target_of(into), summary::sum, g.type));
}

/// A step of a scan reaches the results from its own on.
std::optional<operand> reach_of_steps(builder& into, const scan_params& parameters,
                                      const arrival& g) {
  if (!has_padding(g)) return std::nullopt;
  const operand marks = magnitudes(into, g.gradient.value);
  const int axis = checked_axis({}, parameters.axis, static_cast<std::size_t>(marks.rank()));
  return add_scan(into, marks, marks,
                  {scan_rule::sum, axis, parameters.exclusive, !parameters.reverse}, statistic_for,
                  summary::sum);
}

}  // namespace

reaches reaches_of(builder& into, const gemm2_op& op, const arrival& g, const operand&,
                   const operand& b) {
  if (!has_padding(g) || !g.has_lost_padding) return {};
  const padded_operand& value = g.gradient.value;
  const int rows =
      checked_axis(op.name, op.parameters.axis, static_cast<std::size_t>(value.rank()));
  const int columns = value.rank() - 1;
  const auto side = [&](int across, bool is_transposed) {
    operand lines = any_along(into, value, across);
    if (is_transposed) {
      std::swap(lines.shape[rows], lines.shape[columns]);
      std::swap(lines.map[rows], lines.map[columns]);
    }
    return lines;
  };
  const operand of_a = side(columns, op.parameters.transpose_a);
  // A matrix that a batch shares holds weights, and its reach would wait for the whole batch.
  if (b.rank() == 2 && value.rank() > 2) return {of_a};
  return {of_a, side(rows, op.parameters.transpose_b)};
}

/// A pixel reaches the results of its group whose windows cover it.
reaches reaches_of(builder& into, const conv_op& op, const arrival& g, const operand& x,
                   const operand& w) {
  if (!has_padding(g) || volume(x.shape) == 0) return {};
  window_grid grid = op.grid_for(x.shape, w.shape);
  const int channels = channel_axis_of(grid);
  const index_t groups = op.parameters.groups;
  const operand results = any_along(into, g.gradient.value, channels,
                                    groups > 1 ? w.shape[0] / groups : grouping::whole);
  std::vector<placement> places;
  for (const index_t extent : results.shape) places.push_back({extent, extent});
  auto place = places.begin() + (grid.channels_last ? 1 : 2);
  for (window_axis& along : std::span(grid.axes).last(static_cast<std::size_t>(grid.rank))) {
    *place = under_turned_filter(along);
    along = {.extent = place++->dense,
             .windows = along.extent,
             .taps = along.taps,
             .dilation = along.dilation};
  }
  const operand reach =
      add_pooling(into, add_placement(into, results, places, false), grid, window_rule::maximum);
  return {groups > 1 ? spread(reach, channels, w.shape[1]) : reach};
}

reaches reaches_of(builder& into, const cumprod_op& op, const arrival& g, const operand&) {
  return {reach_of_steps(into, op.parameters, g)};
}

reaches reaches_of(builder& into, const linear_scan_op& op, const arrival& g, const operand&,
                   const operand& factors) {
  if (factors.rank() == 0) return {};
  return {std::nullopt, reach_of_steps(into, op.parameters, g)};
}

}  // namespace weft::detail
