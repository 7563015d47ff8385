// The stage of pooling and depthwise convolution. It reads the image where it lies, unless its
// border is wide: each tile is cut into blocks of windows that lose the same taps to the border.
#include "kernels/window/stencil.hpp"
#include "stages/window_stage.hpp"
#include "support/machine.hpp"
#include "support/mechanisms.hpp"

#include <optional>

namespace weft::detail {
namespace {

// The blocks of a band take turns on its part of the image, which should stay in L1 or near it.
constexpr index_t band_elements = 8192;

// With fewer channels than this, vectors run along the width even if that is strided.
constexpr index_t least_channels = 4;

// A block of fewer rows than this hardly pays for setting it up.
constexpr index_t least_rows = 8;

// So many windows of a row in the padding cost more than copying it.
constexpr index_t least_wide_border = 4;
constexpr index_t widest_border = 1 << 14;  // A tile must hold several times as much

// So many neighbouring windows lose the same taps if those lie this many strides apart.
constexpr index_t least_dilation_for_blocks = 16;

class stencil_stage final : public window_stage {
 public:
  stencil_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
                const window_grid& windows, index_t filters, window_rule rule)
      : window_stage(arena,
                     rule == window_rule::weighted_sum ? "conv"
                     : rule == window_rule::maximum    ? "max_pool"
                                                       : "average_pool",
                     x, windows, x.shape.back(), filters),
        kernel_(stencil_kernel_for(target, rule, x.type)),
        rule_(rule) {
    cost = {.flops = rule == window_rule::weighted_sum ? 2 : 1,
            .cycles = 0.125,
            .can_fetch = is_on(mechanism::window_prefetch)};
    // Tiles are long runs of the result's layout.
    const auto order = grid.channels_last
                           ? std::array{on::group, on::width, on::height, on::depth, on::batch}
                           : std::array{on::width, on::height, on::depth, on::group, on::batch};
    for (index_t inner = 1; const int axis : order) {
      wishes.least[axis] = ceil_div(band_elements / 8, inner);
      wishes.preferred[axis] = ceil_div(band_elements, inner);
      inner *= std::max<index_t>(domain[axis], 1);
    }
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const stencil_stage&>(other);
    return twin.grid == grid && twin.rule_ == rule_;
  }

  void run(const task& work) const override {
    const index_t size = outputs[0].element_bytes;
    const bool by_channels = work.strides(outputs[0])[on::group] == size &&
                             work.strides(inputs[0])[on::group] == size &&
                             work.extent[on::group] >= least_channels;
    nesting order = by_channels ? nesting{on::height, on::width, on::group}
                                : nesting{on::group, on::height, on::width};
    // Small images are taken many at a time, with the samples as the rows.
    int by_ones = on::batch;
    if (work.extent[order[1]] < std::min(work.extent[on::batch], least_rows) &&
        work.extent[order[2]] * work.extent[order[1]] < band_elements / least_rows)
      std::swap(order[1], by_ones);
    const index_t rows = order[1] == on::batch ? ceil_div(band_elements, work.extent[order[2]])
                                               : work.extent[order[1]];
    const index_t planes =
        ceil_div(band_elements, std::min(rows, work.extent[order[1]]) * work.extent[order[2]]);
    dims steps = domain;
    steps[by_ones] = steps[on::depth] = steps[on::filter] = 1;
    steps[order[1]] = rows;
    steps[order[0]] = planes;
    for_each_part(work, steps, [&](task band) {
      std::optional<lookahead> own =
          work.ahead == nullptr ? next_band(band, order[0]) : std::nullopt;
      if (own) band.ahead = &*own;
      for_each_block(band, [&](const window_block& windows) { run_block(band, order, windows); });
    });
  }

 private:
  /// The axes that are a block's planes, rows and columns.
  using nesting = std::array<int, 3>;

  /// What the next band along `axis` adds to this one's part of a large image, if that is compact.
  std::optional<lookahead> next_band(const task& band, int axis) const {
    const port& image = inputs[0];
    if (!cost.can_fetch || weight <= caches().level2 || band.bound(image).base == nullptr ||
        band.call.is_recording())
      return std::nullopt;
    std::array<index_t, max_spatial_axes> corner{};
    index_t bytes = band.extent[axis] * band.strides(image)[axis], start = bytes;
    if (axis == on::height) {
      const window_axis& down = grid[1];
      corner = {grid[0].position(band.first[on::depth], grid[0].taps - 1),
                down.position(band.first[axis] + band.extent[axis] - 1, down.taps - 1) + 1, 0};
      bytes *= down.stride;
      start = offset_of(band, image, corner);
    }
    const index_t work = volume(band.extent);
    if (bytes <= 0 || bytes > work * image.element_bytes) return std::nullopt;
    lookahead ahead(static_cast<double>(work));
    ahead.add({band.address(image) + start, bytes});
    return ahead;
  }

  void run_block(const task& work, const nesting& order, const window_block& windows) const {
    const bool has_filters = inputs.size() > 1;
    const dims &in = work.strides(inputs[0]), &out = work.strides(outputs[0]);
    const dims weights = has_filters ? work.strides(inputs[1]) : dims{};
    stencil_block block{};
    block.out = work.address(outputs[0]);
    block.weights = has_filters ? work.address(inputs[1]) : nullptr;
    per_axis<stencil_loop> loops(
        on::filter, {work.extent[on::group], in[on::group], out[on::group], weights[on::group]});
    loops[on::batch] = {work.extent[on::batch], in[on::batch], out[on::batch]};
    std::array<index_t, max_spatial_axes> corner{};
    index_t taps = 1, counted = 1, tap_stride = weights[on::tap], first_weight = 0;
    for (int axis = on::width; axis >= on::depth; --axis) {
      const auto spatial = static_cast<std::size_t>(axis - on::depth);
      const window_axis& along = grid.axes[spatial];
      const window_run& own = windows[spatial];
      loops[axis] = {own.count, along.stride * in[axis], out[axis]};
      block.taps[spatial] = {own.taps, along.dilation * in[axis], 0, tap_stride};
      block.out += (own.first - work.first[axis]) * out[axis];
      corner[spatial] = along.position(own.first, own.first_tap);
      first_weight += own.first_tap * tap_stride;
      tap_stride *= along.taps;
      taps *= own.taps;
      counted *= rule_ == window_rule::padded_mean ? own.padded_taps : own.taps;
    }
    block.in = work.address(inputs[0]) + (taps > 0 ? offset_of(work, inputs[0], corner) : 0);
    block.weights += taps > 0 ? first_weight : 0;
    block.planes = loops[order[0]];
    block.rows = loops[order[1]];
    block.columns = loops[order[2]];
    // Several rows at once hide the latency of combining.
    if (block.rows.count == 1 && block.planes.weights == 0) std::swap(block.rows, block.planes);
    block.ahead = work.ahead;
    block.divisor = static_cast<double>(std::max<index_t>(counted, 1));
    work.call([block, kernel = kernel_] { kernel(block); });
  }

  stencil_kernel kernel_;
  window_rule rule_;
};

/// Lays the padding along the width beside the image, a tile at a time, if many windows reach into
/// it. Each of those would be a block of one column, which fills no vector.
void include_wide_border(builder& into, operand& volumes, window_grid& grid, window_rule rule) {
  constexpr int width = window_stage::on::width;
  window_axis& along = grid.axes.back();
  const index_t after =
      std::max<index_t>(along.position(along.windows - 1, along.taps - 1) + 1 - along.extent, 0);
  // A mean would count the laid-out padding, and a window's overhang beyond it.
  if (rule == window_rule::mean || (rule == window_rule::padded_mean && after > along.after))
    return;
  const bool runs_along_width = !grid.channels_last || volumes.shape.back() < least_channels;
  const bool has_short_blocks = along.dilation < least_dilation_for_blocks * along.stride;
  const index_t border = along.before + after;
  if (!runs_along_width || !has_short_blocks || border < least_wide_border * along.stride ||
      border > 2 * along.span() || border > widest_border)
    return;
  const double lowest = -std::numeric_limits<double>::infinity();
  const operand fill =
      rule == window_rule::maximum
          ? add_conversion(into, add_scalar(into, dtype::float64, &lowest), volumes.type)
          : zeros_of(into, volumes.type, {});
  const operand image = with_axis_moved(volumes, width + 1, 1);
  const auto filled = [&](index_t count) {
    dims shape = image.shape;
    shape.back() = count;
    return broadcast(fill, shape);
  };
  volumes = moved_last(
      add_concat(into, std::array{filled(along.before), image, filled(after)}, width + 1), 1);
  along.extent += std::exchange(along.before, 0) + after;
  along.after = 0;
}

}  // namespace

operand add_stencil(builder& into, operand volumes, const operand* filters, window_grid grid,
                    window_rule rule) {
  include_wide_border(into, volumes, grid, rule);
  auto& added = into.make<stencil_stage>(target_of(into), volumes, grid,
                                         filters == nullptr ? 1 : filters->shape[1], rule);
  if (filters != nullptr) added.read_filters(*filters);
  return into.add(added, volumes.type, added.result_shape());
}

operand add_pooling(builder& into, const operand& x, const window_grid& grid, window_rule rule) {
  const operand volumes = as_volumes(x, grid);
  if (volumes.shape.back() > 0) return add_stencil(into, volumes, nullptr, grid, rule);
  return broadcast(x, grid.shape_for(x.shape[0], 0));
}

}  // namespace weft::detail
