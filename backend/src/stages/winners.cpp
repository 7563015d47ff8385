// The gradient of max pooling: it moves a value between each window and the first of its largest
// taps. Windows overlap, so a tile takes whole images, and adds to them in one order.
#include "kernels/window/backward.hpp"
#include "stages/copy.hpp"
#include "stages/window_stage.hpp"

namespace weft::detail {
namespace {

// A tile's share of each pixel is whole cache lines.
constexpr index_t least_of_pixel = 16, preferred_of_pixel = 256;

/// All its values have their channels last.
class winners_stage final : public window_stage {
 public:
  winners_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
                const operand& source, const window_grid& windows, bool takes)
      : window_stage(arena, "max_pool by image", x, windows, x.shape.back(), 1),
        kernel_(backward_kernels_for(target, x.type).add_at_winners),
        shape_(grid.shape_for(x.shape[0], x.shape.back(),
                              takes ? &window_axis::windows : &window_axis::extent)),
        takes_(takes) {
    outputs[0].map = map_of_whole(shape_, on::channel);
    inputs.emplace_back(source).map = map_of(source, on::channel);
    (takes ? inputs[1] : outputs[0]).opaque_axes = inputs[0].opaque_axes;
    cost = {.flops = 1, .cycles = 0.25};
    for (int axis = on::depth; axis <= on::width; ++axis) wishes.granule[axis] = domain[axis];
    wishes.least[on::group] = least_of_pixel;
    wishes.preferred[on::group] = preferred_of_pixel;
  }

  const dims& shape() const { return shape_; }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const winners_stage&>(other);
    return twin.grid == grid && twin.takes_ == takes_;
  }

  void run(const task& work) const override {
    dims steps = domain, written = work.extent;
    steps[on::batch] = steps[on::depth] = written[on::batch] = written[on::tap] = 1;
    for (int axis = on::depth; !takes_ && axis <= on::width; ++axis)
      written[axis] = grid[axis - on::depth].extent;
    task live = work;
    live.extent = work.live;
    live.extent[on::batch] = 1;
    for (index_t sample = 0; sample < work.extent[on::batch]; ++sample) {
      live.first[on::batch] = work.first[on::batch] + sample;
      fill_with_zeros(live, outputs[0], written);
      for_each_part(live, steps, [&](const task& plane) {
        for_each_block(plane, [&](const window_block& windows) { run_block(plane, windows); });
      });
    }
  }

 private:
  void run_block(task work, const window_block& windows) const {
    const dims &in = work.strides(inputs[0]), &out = work.strides(outputs[0]),
               &source = work.strides(inputs[1]);
    std::array<stencil_loop, max_spatial_axes> loops;
    std::array<index_t, max_spatial_axes> corner{};
    stencil_block block{};
    for (int axis = on::depth; axis <= on::width; ++axis) {
      const auto spatial = static_cast<std::size_t>(axis - on::depth);
      const window_axis& along = grid.axes[spatial];
      const window_run& own = windows[spatial];
      if (own.taps == 0) return;
      work.first[axis] = own.first;
      corner[spatial] = along.position(own.first, own.first_tap);
      const auto moving = [&](index_t count, index_t pixels, index_t results) {
        return stencil_loop{count, pixels * in[axis], (takes_ ? results : pixels) * out[axis],
                            (takes_ ? pixels : results) * source[axis]};
      };
      loops[spatial] = moving(own.count, along.stride, 1);
      block.taps[spatial] = moving(own.taps, along.dilation, 0);
    }
    block.in = work.address(inputs[0]) + offset_of(work, inputs[0], corner);
    block.out = work.address(outputs[0]) + (takes_ ? 0 : offset_of(work, outputs[0], corner));
    block.weights = work.address(inputs[1]) + (takes_ ? offset_of(work, inputs[1], corner) : 0);
    block.planes = loops[1];
    block.rows = loops[2];
    block.columns = {work.extent[on::group], in[on::group], out[on::group], source[on::group]};
    work.call([block, kernel = kernel_] { kernel(block); });
  }

  stencil_kernel kernel_;
  dims shape_;
  bool takes_;
};

}  // namespace

operand add_winners(builder& into, const operand& x, const padded_operand& source,
                    const window_grid& grid, bool takes) {
  const operand image = as_volumes(x, grid);
  if (volume(x.shape) == 0)
    return zeros_of(into, x.type, takes ? grid.shape_for(x.shape[0], image.shape.back()) : x.shape);
  window_grid stored = grid;
  stored.channels_last = true;
  auto& added =
      into.make<winners_stage>(target_of(into), with_spare_room(into, image, 0),
                               with_spare_room(into, as_volumes(source, grid), 0), stored, takes);
  if (!takes) added.pad_like(source, grid.channels_last);
  const operand result = into.add(added, x.type, added.shape());
  return grid.channels_last ? result : with_axis_moved(result, result.rank() - 1, 1);
}

}  // namespace weft::detail
