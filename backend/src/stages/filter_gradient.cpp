// The gradient by a convolution's filters. For each tap it is a product of [channels, pixels] and
// [pixels, filters], summed over the live pixels of each sample.
#include "kernels/gemm/gemm.hpp"
#include "kernels/window/backward.hpp"
#include "stages/copy.hpp"
#include "stages/window_stage.hpp"

namespace weft::detail {
namespace {

// Sums restart after a band of so many pixels, which stays in L2 while the taps take turns on it.
constexpr index_t band_pixels = 256;

// Each tile along the channels reads all of the incoming gradient.
constexpr index_t preferred_channels = 48;

/// Its result is stored as [groups, taps, channels, filters]. If vectors run `by_groups`, the
/// groups and the filters change places.
template <class T>
class filter_gradient_stage final : public window_stage {
  static constexpr index_t size = sizeof(T);

 public:
  /// `g` is [N, depth, height, width, groups, filters].
  filter_gradient_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
                        const operand& g, const window_grid& windows, bool by_groups)
      : window_stage(arena, "conv by filters", x, windows, g.shape[on::group], g.shape[on::filter]),
        kernels_(gemm_kernels_for<T>(target)),
        add_products_(by_groups ? backward_kernels_for(target, x.type).add_products : nullptr) {
    inputs.emplace_back(with_axis(with_axis(g, on::channel, 1), on::tap, 1));
    outputs[0].map = per_axis<axis_map>(domain.rank(), {});
    for (int axis = 0; const int own : stored_order()) outputs[0].map[own] = {axis++, 1};
    kind = role::product;
    cost = {.flops = 2, .cycles = (by_groups ? 4 : 1) / static_cast<double>(kernels_.lanes)};

    for (int axis = on::batch; axis <= on::width; ++axis) wishes.granule[axis] = domain[axis];
    wishes.granule[stored_order().back()] = by_groups ? kernels_.lanes : kernels_.panel_columns;
    wishes.granule[on::channel] = wishes.granule[on::tap] = 1;
    wishes.least[on::channel] = kernels_.panel_rows;
    wishes.preferred[on::channel] = preferred_channels;
    wishes.preferred[on::tap] = domain[on::tap];

    band_[on::width] = std::min(domain[on::width], band_pixels);
    band_[on::height] = std::min(domain[on::height], band_pixels / band_[on::width]);
    if (band_[on::height] * band_[on::width] == grid.windows())
      band_[on::batch] = band_pixels / grid.windows();
  }

  /// The axes of the domain that are the result's.
  std::array<int, 4> stored_order() const {
    if (add_products_ != nullptr) return {on::filter, on::tap, on::channel, on::group};
    return {on::group, on::tap, on::channel, on::filter};
  }

  bool equals(const stage& other) const override {
    return static_cast<const filter_gradient_stage&>(other).grid == grid;
  }

  void run(const task& work) const override {
    if (work.first[on::batch] == 0) {
      dims sums = work.extent;
      std::fill_n(sums.begin(), on::group, 1);
      fill_with_zeros(work, outputs[0], sums);
    }
    task part = work;
    part.extent = work.live;
    dims steps = band_;
    steps[on::group] = add_products_ != nullptr ? domain[on::group] : 1;
    steps[on::filter] = add_products_ != nullptr ? 1 : kernels_.panel_columns;
    steps[on::channel] = domain[on::channel];
    for_each_part(part, steps, [&](const task& band) { add_tap(band); });
  }

 private:
  /// Adds the terms of one tap, from the windows of a band in which it lies within the image.
  void add_tap(task band) const {
    std::array<index_t, max_spatial_axes> corner{};
    const dims &in = band.strides(inputs[0]), &by = band.strides(inputs[1]);
    // To the kernels, the samples, rows and columns of the band are taps, and `g` is the weights.
    stencil_block block{};
    block.taps[0] = {band.extent[on::batch], in[on::batch], 0, by[on::batch]};
    index_t taps = band.first[on::tap];
    for (int axis = on::width; axis >= on::depth; --axis) {
      const auto spatial = static_cast<std::size_t>(axis - on::depth);
      const window_axis& along = grid.axes[spatial];
      const index_t tap = taps % along.taps;
      taps /= along.taps;
      const index_t end =
          std::min(band.first[axis] + band.extent[axis], along.windows_before(tap, along.extent));
      band.first[axis] = std::max(band.first[axis], along.windows_before(tap, 0));
      if (band.first[axis] >= end) return;
      corner[spatial] = along.position(band.first[axis], tap);
      if (axis != on::depth)
        block.taps[spatial] = {end - band.first[axis], along.stride * in[axis], 0, by[axis]};
    }
    block.in = band.address(inputs[0]) + offset_of(band, inputs[0], corner);
    block.weights = band.address(inputs[1]);
    block.out = band.address(outputs[0]);
    if (add_products_ == nullptr) return multiply(band, block);
    block.columns = {band.extent[on::group], size, size, size};
    band.call([block, kernel = add_products_] { kernel(block); });
  }

  void multiply(const task& band, const stencil_block& terms) const {
    const auto& [samples, down, across] = terms.taps;
    const gemm_block<T> part{.rows = band.extent[on::channel],
                             .columns = band.extent[on::filter],
                             .depth = across.count,
                             .a = reinterpret_cast<const T*>(terms.in),
                             .a_stride = band.strides(inputs[0])[on::channel] / size,
                             .a_depth_stride = across.in / size,
                             .b = terms.weights,
                             .b_stride = across.weights / size,
                             .b_panel_stride = 0,
                             .c = reinterpret_cast<T*>(terms.out),
                             .c_stride = band.strides(outputs[0])[on::channel] / size,
                             .add = true,
                             .outer = {samples.count, samples.in / size, samples.weights / size},
                             .inner = {down.count, down.in / size, down.weights / size}};
    band.call([part, kernel = kernels_.multiply] { kernel(part); });
  }

  gemm_kernels<T> kernels_;
  stencil_kernel add_products_;  ///< Null unless vectors run along the groups
  dims band_ = dims(domain.rank(), 1);
};

template <class T>
operand add_stage(builder& into, const operand& x, const padded_operand& g, const window_grid& grid,
                  index_t groups) {
  const index_t lanes = gemm_kernels_for<T>(target_of(into)).lanes;
  operand image = as_volumes(x, grid), results = as_volumes(g, grid);
  const int last = image.rank() - 1;
  const index_t filters = results.shape[last] / groups;
  const bool by_groups = image.shape[last] == groups && groups > filters;
  // Each vector along the filters may read on into the next group.
  if (!by_groups) results = with_spare_room(into, results, round_up(filters, lanes) - filters);
  dims shape = results.shape;
  shape[last] = groups;
  shape.push_back(filters);
  results = add_reshape(into, results, shape);
  if (by_groups) {
    const index_t spare = round_up(groups, lanes) - groups;
    image = with_spare_room(into, image, spare);
    results = moved_last(with_spare_room(into, moved_last(results, last), spare), last);
  }

  auto& added =
      into.make<filter_gradient_stage<T>>(target_of(into), image, results, grid, by_groups);
  added.pad_like(g, grid.channels_last);
  dims stored;
  per_axis<int> back(4, 0);
  for (const int axis : added.stored_order()) {
    back[axis - window_stage::on::group] = stored.rank();
    stored.push_back(added.domain[axis]);
  }
  return permuted(into.add(added, x.type, stored), back);
}

}  // namespace

operand add_filter_gradient(builder& into, const operand& x, const padded_operand& g,
                            const window_grid& grid, index_t groups, shape_span shape) {
  if (volume(x.shape) == 0 || volume(g.shape) == 0) return zeros_of(into, x.type, shape);
  return add_reshape(into,
                     x.type == dtype::float64 ? add_stage<double>(into, x, g, grid, groups)
                                              : add_stage<float>(into, x, g, grid, groups),
                     shape);
}

}  // namespace weft::detail
