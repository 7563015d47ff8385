// The definitions of ops that go along an axis, or slide a window over an image.
#include <weft/reference/definitions.hpp>

#include <cmath>

namespace weft::detail::plain {
namespace {

/// Calls `visit` with the live positions of each line along `axis`, in order, and the line's start.
void for_each_line(const array& x, std::size_t axis, const auto& visit) {
  indices starts = x.shape;
  starts[axis] = 1;
  for_each_position(starts, [&](const indices& start) {
    std::vector<indices> line;
    for (indices at = start; at[axis] < x.shape[axis]; ++at[axis]) {
      if (x.is_live(at)) line.push_back(at);
    }
    visit(line, start);
  });
}

/// Calls `visit(position in the image, tap, is inside, is inside the padding)` for each tap of the
/// window of the result at `at`.
void for_each_tap(const window_grid& grid, const indices& at, const auto& visit) {
  const auto axes = std::span(grid.axes).last(static_cast<std::size_t>(grid.rank));
  indices kernel;
  for (const window_axis& along : axes) kernel.push_back(along.taps);
  for_each_position(kernel, [&](const indices& tap) {
    indices from = at;
    bool is_inside = true, is_covered = true;
    for (std::size_t axis = 0; axis < tap.size(); ++axis) {
      const window_axis& along = axes[axis];
      index_t& index = from[axis + (grid.channels_last ? 1 : 2)];
      index = index * along.stride + tap[axis] * along.dilation - along.before;
      is_inside = is_inside && index >= 0 && index < along.extent;
      is_covered = is_covered && index < along.extent + along.after;
    }
    visit(from, tap, is_inside, is_covered);
  });
}

}  // namespace

array scanned(scan_rule rule, const scan_params& parameters, const array& x, const array& factors) {
  array result{x.shape, std::vector<double>(x.values.size())};
  for_each_line(
      x, axis_in(x.shape, parameters.axis), [&](std::vector<indices>& line, const indices&) {
        if (parameters.reverse) std::ranges::reverse(line);
        double total = rule == scan_rule::product ? 1 : 0;
        for (const indices& at : line) {
          const double before = total;
          total = rule == scan_rule::product ? total * x[at] : factors[at] * total + x[at];
          result.values[x.offset(at)] = parameters.exclusive ? before : total;
        }
      });
  return result;
}

array best(const array& x, int asked_axis, bool largest, bool positions, const outcome& result) {
  const std::size_t axis = axis_in(x.shape, asked_axis);
  const double none = positions ? -1 : rounded_to(result.type, largest ? -HUGE_VAL : HUGE_VAL);
  array chosen{result.shape, std::vector<double>(count_of(result.shape), none)};
  const auto is_above = [&](const indices& a, const indices& b) {
    return !std::isnan(x[b]) && !(x[a] <= x[b]);
  };
  for_each_line(x, axis, [&](std::vector<indices>& line, indices at) {
    std::ranges::sort(line, [&](const indices& a, const indices& b) {
      return is_above(a, b) == is_above(b, a) ? a < b : is_above(a, b) == largest;
    });
    for (const indices& from : line) {
      if (at[axis] == result.shape[axis]) break;
      chosen.values[chosen.offset(at)] = positions ? static_cast<double>(from[axis]) : x[from];
      ++at[axis];
    }
  });
  return chosen;
}

array pooled_windows(const pool_params& parameters, bool largest, const array& x,
                     const outcome& result) {
  const window_grid grid = pooling_grid({}, x.shape, parameters);
  return tabulate(result.shape, [&](const indices& at) {
    std::vector<double> taps;
    for_each_tap(grid, at,
                 [&](const indices& from, const indices&, bool is_inside, bool is_covered) {
                   if (is_inside || (is_covered && parameters.count_padding && !largest))
                     taps.push_back(is_inside ? x[from] : 0);
                 });
    if (taps.empty() && largest) return rounded_to(result.type, -HUGE_VAL);
    return largest ? builtin<summary::max>(taps) : builtin<summary::mean>(taps);
  });
}

array define(const conv_op& op, const outcome& result, const array& x, const array& w) {
  const window_grid grid = op.grid_for(x.shape, w.shape);
  const std::size_t channel_axis = axis_in(x.shape, op.parameters.axis);
  return tabulate(result.shape, [&](const indices& at) {
    const index_t filter = at[channel_axis], group = filter / (w.shape[0] / op.parameters.groups);
    double sum = 0;
    for_each_tap(grid, at, [&](indices from, indices tap, bool is_inside, bool) {
      tap.insert(tap.begin(), {filter, 0});
      for (; is_inside && tap[1] < w.shape[1]; ++tap[1]) {
        from[channel_axis] = group * w.shape[1] + tap[1];
        sum += x[from] * w[tap];
      }
    });
    return sum;
  });
}

}  // namespace weft::detail::plain
