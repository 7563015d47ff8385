// The stage of pooling and depthwise convolution. It reads the image where it lies: each tile is
// cut into blocks of windows that lose the same taps to the border.
#include "kernels/window/stencil.hpp"
#include "stages/window_stage.hpp"

namespace weft::detail {
namespace {

// The blocks of a band take turns on its part of the image, which should stay in L1 or near it.
constexpr index_t band_elements = 8192;

// With fewer channels than this, vectors run along the width even if that is strided.
constexpr index_t least_channels = 4;

// A block of fewer rows than this hardly pays for setting it up.
constexpr index_t least_rows = 8;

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
    cost = {.flops = rule == window_rule::weighted_sum ? 2 : 1, .cycles = 0.125};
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
    task part = work;
    const auto in_steps = [&](int axis, index_t step, const auto& visit) {
      const index_t end = work.first[axis] + work.extent[axis];
      for (part.first[axis] = work.first[axis]; part.first[axis] < end; part.first[axis] += step) {
        part.extent[axis] = std::min(step, end - part.first[axis]);
        visit();
      }
    };
    const auto run_band = [&] {
      for_each_block(part, [&](const window_block& windows) { run_block(part, order, windows); });
    };
    in_steps(by_ones, 1, [&] {
      in_steps(on::depth, 1, [&] {
        in_steps(order[1], rows,
                 [&] { in_steps(order[0], planes, [&] { in_steps(on::filter, 1, run_band); }); });
      });
    });
  }

 private:
  /// The axes that are a block's planes, rows and columns.
  using nesting = std::array<int, 3>;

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
    block.divisor = static_cast<double>(std::max<index_t>(counted, 1));
    work.call([block, kernel = kernel_] { kernel(block); });
  }

  stencil_kernel kernel_;
  window_rule rule_;
};

}  // namespace

operand add_stencil(builder& into, const operand& volumes, const operand* filters,
                    const window_grid& grid, window_rule rule) {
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
