// A convolution as the product of [filters, terms] and [terms, pixels]. The patches of a few
// vectors of pixels are packed at a time, straight from the image, as one panel for the kernel.
#include "kernels/gemm/gemm.hpp"
#include "kernels/walk.hpp"
#include "stages/convolution_stage.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// The terms that are packed at a time, if whole channels allow.
constexpr index_t panel_terms = 256;

// With fewer taps along the width, the kernel's innermost loop would be too short.
constexpr index_t least_taps_in_place = 5;

/// Neighbouring output pixels along the width. `sample` counts from the box's first.
struct pixel_line {
  index_t sample;
  std::array<index_t, max_spatial_axes> first;
  index_t count;
};

template <class T>
class convolution_by_panels final : public window_stage {
  static constexpr index_t size = sizeof(T);

 public:
  convolution_by_panels(std::pmr::memory_resource* arena, target_id target, const operand& x,
                        const operand& filters, const window_grid& windows)
      : window_stage(arena, "conv", x, windows, filters.shape[0], filters.shape[1]),
        kernels_(gemm_kernels_for<T>(target)),
        panel_channels_(std::clamp<index_t>(panel_terms / grid.taps(), 1, domain[on::channel])) {
    read_filters(filters);
    kind = role::product;
    cost = {.flops = 2,
            .cycles = 1 / static_cast<double>(kernels_.lanes),
            .can_fetch = is_on(mechanism::product_prefetch)};
    needs.workspace = panel_channels_ * grid.taps() * kernels_.panel_columns * size;
    prefer_many_pixels(on::depth);
    // Each tile along the filters packs its patches again.
    wishes.least[on::filter] = kernels_.panel_columns;
    wishes.preferred[on::filter] = domain[on::filter];
  }

  bool equals(const stage& other) const override {
    return static_cast<const convolution_by_panels&>(other).grid == grid;
  }

  void run(const task& work) const override {
    const dims& to = work.strides(outputs[0]);
    const walk all = walk::over(shape_span(work.extent).first(on::group), to);
    walk outer = all;
    walk_axis pixels = outer.take_innermost();
    if (to[pixels.axis] != size) outer = all, pixels = {};
    task part = work;
    for (index_t group = 0; group < work.extent[on::group]; ++group) {
      part.first[on::group] = work.first[on::group] + group;
      index_t first = 0;
      outer.for_each([&] {
        T* const results = reinterpret_cast<T*>(part.address(outputs[0]) + outer.offset(to));
        for (index_t done = 0; done < pixels.extent; done += kernels_.panel_columns)
          multiply(part, results + done, first + done,
                   std::min(kernels_.panel_columns, pixels.extent - done));
        first += pixels.extent;
      });
    }
  }

 private:
  /// All filters of the task, for `count` pixels of its box from `first` on.
  void multiply(const task& work, T* results, index_t first, index_t count) const {
    const dims& weights = work.strides(inputs[1]);
    const index_t taps = grid.taps();
    const block panel{work.workspace, kernels_.panel_columns * size, size};
    const std::byte* const inside = patches_in_place(work, first, count);
    // Spare lanes are multiplied too, and stale subnormals there would be slow.
    fill(work, panel.at(0, count), panel_channels_ * taps, round_up(count, kernels_.lanes) - count);
    for (index_t channel = 0; channel < domain[on::channel]; channel += panel_channels_) {
      const index_t channels = std::min(panel_channels_, domain[on::channel] - channel);
      gemm_block<T> part{
          .rows = work.extent[on::filter],
          .columns = count,
          .depth = channels * taps,
          .a = reinterpret_cast<const T*>(work.address(inputs[1]) + channel * weights[on::channel]),
          .a_stride = weights[on::filter] / size,
          .a_depth_stride = weights[taps == 1 ? on::channel : on::tap] / size,
          .b = typed<T>(panel),
          .b_stride = kernels_.panel_columns,
          .b_panel_stride = 0,
          .c = results,
          .c_stride = work.strides(outputs[0])[on::filter] / size,
          .add = channel > 0,
          .ahead = work.ahead};
      if (inside == nullptr) {
        for_each_line(work, first, count, [&](index_t column, const pixel_line& line) {
          unfold(work, panel.at(0, column), line, channel, channels);
        });
      } else {
        const dims& in = work.strides(inputs[0]);
        // The terms are the taps across, within those down, within the channels.
        part.b = inside + channel * in[on::channel];
        part.b_stride = grid[2].dilation;
        part.first_depth = part.depth = grid[2].taps;
        part.inner = {grid[1].taps, grid[2].taps * part.a_depth_stride,
                      grid[1].dilation * in[on::height] / size};
        part.outer = {channels, taps * part.a_depth_stride, in[on::channel] / size};
      }
      work.call([part, kernel = kernels_.multiply] { kernel(part); });
    }
  }

  /// Where the patches of these pixels start, if they are whole vectors of one line of the image.
  /// The kernel then takes the same terms in the same order, with no packing.
  const std::byte* patches_in_place(const task& work, index_t first, index_t count) const {
    const dims& in = work.strides(inputs[0]);
    if (grid[0].taps > 1 || grid[2].stride > 1 || in[on::width] != size ||
        count % kernels_.lanes != 0 || grid[2].taps < least_taps_in_place)
      return nullptr;
    const std::byte* found = nullptr;
    for_each_line(work, first, count, [&](index_t, const pixel_line& line) {
      std::array<index_t, max_spatial_axes> corner{};
      for (std::size_t axis = 0; axis < corner.size(); ++axis) {
        const window_axis& along = grid.axes[axis];
        corner[axis] = along.position(line.first[axis], 0);
        const index_t reach = along.span() + (axis + 1 == corner.size() ? count - 1 : 0);
        if (line.count < count || corner[axis] < 0 || corner[axis] + reach > along.extent) return;
      }
      found = work.address(inputs[0]) + line.sample * in[on::batch] +
              offset_of(work, inputs[0], corner);
    });
    return found;
  }

  /// Calls `visit(pixels so far, line)` for `count` pixels of the box, from `first` on.
  static void for_each_line(const task& work, index_t first, index_t count, const auto& visit) {
    for (index_t done = 0; done < count;) {
      pixel_line line{first + done, {}, 0};
      for (int axis = on::width; axis >= on::depth; --axis) {
        line.first.begin()[axis - on::depth] = work.first[axis] + line.sample % work.extent[axis];
        line.sample /= work.extent[axis];
      }
      line.count =
          std::min(count - done, work.first[on::width] + work.extent[on::width] - line.first[2]);
      visit(done, line);
      done += line.count;
    }
  }

  /// Packs a line's terms from `channels` channels. `panel` is [channels and taps, pixels].
  void unfold(const task& work, const block& panel, const pixel_line& line, index_t channel,
              index_t channels) const {
    const dims& strides = work.strides(inputs[0]);
    const window_axis &deep = grid[0], &down = grid[1], &across = grid[2];
    std::byte* const image =
        work.address(inputs[0]) + line.sample * strides[on::batch] + channel * strides[on::channel];
    for (index_t k = 0; k < across.taps; ++k) {
      // The pixels from `low` to `high` have this tap within the width of the image.
      const index_t left = across.position(line.first[2], k);
      const index_t low =
          std::min(ceil_div(std::max<index_t>(-left, 0), across.stride), line.count);
      const index_t high = std::clamp(
          ceil_div(std::max<index_t>(across.extent - left, 0), across.stride), low, line.count);
      for (index_t i = 0; i < deep.taps; ++i) {
        for (index_t j = 0; j < down.taps; ++j) {
          const std::array at{deep.position(line.first[0], i), down.position(line.first[1], j),
                              left + low * across.stride};
          const bool is_inside =
              at[0] >= 0 && at[0] < deep.extent && at[1] >= 0 && at[1] < down.extent;
          const index_t end = is_inside ? high : low;
          const block to{panel.at((i * down.taps + j) * across.taps + k, 0).data,
                         grid.taps() * panel.row_stride, size};
          fill(work, to, channels, low);
          fill(work, to.at(0, end), channels, line.count - end);
          if (end == low) continue;
          work.call.copy(to.at(0, low),
                         {image + offset_of(work, inputs[0], at), strides[on::channel],
                          across.stride * strides[on::width]},
                         channels, end - low, size);
        }
      }
    }
  }

  static void fill(const task& work, const block& to, index_t rows, index_t columns) {
    static constexpr T zero = 0;
    const block zeros{reinterpret_cast<std::byte*>(const_cast<T*>(&zero)), 0, 0};
    if (columns > 0) work.call.copy(to, zeros, rows, columns, size);
  }

  gemm_kernels<T> kernels_;
  index_t panel_channels_;
};

}  // namespace

operand add_convolution_by_panels(builder& into, const operand& volumes, const operand& filters,
                                  const window_grid& grid) {
  return add_window_stage<convolution_by_panels>(into, volumes, filters, grid);
}

}  // namespace weft::detail
