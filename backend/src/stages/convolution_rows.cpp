// A convolution as the product of [pixels, terms] and [terms, filters]. The kernel reads each
// pixel's terms where they lie in the image, and never sees a tap that is in the padding.
#include "kernels/gemm/gemm.hpp"
#include "kernels/walk.hpp"
#include "stages/convolution_stage.hpp"
#include "support/machine.hpp"
#include "support/mechanisms.hpp"

#include <optional>

namespace weft::detail {
namespace {

// A window's terms are summed in chains of at most this many bytes, so that the part of a panel of
// filters that one chain needs stays in L2.
constexpr index_t chain_bytes = 4096;

/// A box of a window's terms, over its three axes of taps and then the channels.
struct term_box {
  std::array<index_t, max_spatial_axes + 1> first, count;
};

template <class T>
class convolution_by_rows final : public window_stage {
  static constexpr index_t size = sizeof(T);

 public:
  convolution_by_rows(std::pmr::memory_resource* arena, target_id target, const operand& x,
                      const operand& filters, const window_grid& windows, bool packed,
                      const dot_kernels* pairs)
      : window_stage(arena, "conv", x, windows, filters.shape[0], filters.shape[1]),
        kernels_(kernels_for(target, pairs)),
        panel_width_(
            std::min(kernels_.panel_columns, round_up(domain[on::filter], kernels_.lanes))) {
    read_filters(filters);
    kind = role::product;
    cost = {.flops = 2,
            .cycles = 1 / static_cast<double>(kernels_.lanes),
            .can_fetch = is_on(mechanism::product_prefetch)};
    if (packed) needs.packed = packed_offset(domain[on::group], 0, 0) * size;
    prefer_many_pixels(on::batch);
    wishes.granule[on::filter] = wishes.least[on::filter] = panel_width_;
    wishes.preferred[on::filter] = domain[on::filter];

    const index_t channels = domain[on::channel], row = grid[2].taps * channels,
                  most = chain_bytes / size;
    chain_ = {1, grid[1].taps * row <= most ? grid[1].taps : 1, row <= most ? grid[2].taps : 1,
              ceil_div(channels, ceil_div(channels, most))};
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const convolution_by_rows&>(other);
    return twin.grid == grid && twin.needs.packed == needs.packed;
  }

  void pack(const task& work) const override {
    const dims& strides = work.strides(inputs[1]);
    std::fill_n(work.packed, needs.packed, std::byte{});
    for (index_t group = 0; group < domain[on::group]; ++group) {
      for (index_t filter = 0; filter < domain[on::filter]; filter += panel_width_) {
        std::byte* const from =
            work.address(inputs[1]) + group * strides[on::group] + filter * strides[on::filter];
        const dims box(std::array{domain[on::tap], domain[on::channel],
                                  std::min(panel_width_, domain[on::filter] - filter)});
        work.call.copy_box(box, work.packed + packed_offset(group, filter, 0) * size,
                           dense_strides(std::array{box[0], box[1], panel_width_}, size), from,
                           std::array{strides[on::tap], strides[on::channel], strides[on::filter]},
                           size);
      }
    }
  }

  /// Goes through the packed filters in order, each chain of a panel for all pixels at once.
  void run(const task& work) const override {
    dims steps = domain;
    steps[on::group] = 1;
    steps[on::filter] = panel_width_;
    for_each_part(work, steps, [&](const task& panel) {
      term_box chain{{}, chain_};
      do {
        add_chain(panel, chain);
      } while (advance(chain));
    });
  }

 private:
  static gemm_kernels<T> kernels_for(target_id target, [[maybe_unused]] const dot_kernels* pairs) {
    gemm_kernels<T> kernels = gemm_kernels_for<T>(target);
    if constexpr (std::same_as<T, float>) {
      if (pairs != nullptr)
        kernels.multiply = pairs->multiply_pairs, kernels.panel_columns = pairs->panel_columns;
    }
    return kernels;
  }

  index_t terms_on(std::size_t axis) const {
    return axis < max_spatial_axes ? grid.axes[axis].taps : domain[on::channel];
  }

  bool advance(term_box& chain) const {
    for (std::size_t axis = chain.first.size(); axis-- > 0; chain.first[axis] = 0) {
      if ((chain.first[axis] += chain.count[axis]) < terms_on(axis)) return true;
    }
    return false;
  }

  index_t first_tap(const term_box& terms) const {
    return (terms.first[0] * grid[1].taps + terms.first[1]) * grid[2].taps + terms.first[2];
  }
  index_t first_term(const term_box& terms) const {
    return first_tap(terms) * domain[on::channel] + terms.first[3];
  }

  index_t packed_offset(index_t group, index_t filter, index_t term) const {
    const index_t column = group * round_up(domain[on::filter], panel_width_) + filter;
    return column * domain[on::channel] * domain[on::tap] + term * panel_width_;
  }

  /// Filters that outgrow the cache are fetched a chain ahead, in place of the pass's streams.
  std::optional<lookahead> next_filters(const task& panel, const term_box& chain) const {
    if (needs.packed <= caches().level2 / 2 || !is_on(mechanism::block_prefetch))
      return std::nullopt;
    const index_t terms = volume(chain.count);
    const index_t next =
        packed_offset(panel.first[on::group], panel.first[on::filter], first_term(chain) + terms) *
        size;
    if (next >= needs.packed) return std::nullopt;
    const index_t pixels = volume(shape_span(panel.extent).first(on::group));
    lookahead ahead(0.75 * static_cast<double>(pixels * terms * panel.extent[on::filter]));
    ahead.add({panel.packed + next, std::min(terms * panel_width_ * size, needs.packed - next)});
    return ahead;
  }

  void add_chain(const task& panel, const term_box& chain) const {
    std::optional<lookahead> own =
        panel.call.is_recording() ? std::nullopt : next_filters(panel, chain);
    for_each_block(panel, [&](const window_block& windows) {
      term_box live = chain;
      live.count[3] = std::min(chain.count[3], domain[on::channel] - chain.first[3]);
      bool is_first = chain.first[3] == 0, has_taps = true;
      for (std::size_t axis = 0; axis < max_spatial_axes; ++axis) {
        const window_run& inside = windows[axis];
        live.first[axis] = std::max(chain.first[axis], inside.first_tap);
        live.count[axis] =
            std::min(chain.first[axis] + chain.count[axis], inside.first_tap + inside.taps) -
            live.first[axis];
        is_first = is_first && live.first[axis] == inside.first_tap;
        has_taps = has_taps && inside.taps > 0;
      }
      if (!has_taps && first_term(chain) == 0) {
        multiply(panel, windows, {{}, {1, 1, 1, 0}}, false, nullptr);
      } else if (std::ranges::min(live.count) > 0) {
        multiply(panel, windows, live, !is_first, own ? &*own : panel.ahead);
      }
    });
  }

  /// The product for one pixel, without its a and c.
  gemm_block<T> product_of(const task& panel, const term_box& terms) const {
    const dims &in = panel.strides(inputs[0]), &weights = panel.strides(inputs[1]);
    gemm_block<T> part{};
    part.columns = panel.extent[on::filter];
    part.a_depth_stride = in[on::channel] / size;
    index_t tap_stride = domain[on::channel] * panel_width_;
    if (needs.packed > 0) {
      part.b = reinterpret_cast<const T*>(panel.packed) +
               packed_offset(panel.first[on::group], panel.first[on::filter], first_term(terms));
      part.b_stride = panel_width_;
    } else {
      part.b_stride = weights[on::channel] / size;
      tap_stride = weights[on::tap] / size;
      part.b = reinterpret_cast<const T*>(panel.address(inputs[1])) +
               first_tap(terms) * tap_stride + terms.first[3] * part.b_stride;
    }
    part.depth = terms.count[3];
    part.outer = {terms.count[1], grid[1].dilation * in[on::height] / size,
                  grid[2].taps * tap_stride};
    part.inner = {terms.count[2], grid[2].dilation * in[on::width] / size, tap_stride};
    if (part.depth == 1) part.a_depth_stride = part.inner.a_step, part.b_stride = tap_stride;
    if (part.inner.a_step == part.depth * part.a_depth_stride &&
        tap_stride == part.depth * part.b_stride)
      part.depth *= std::exchange(part.inner.count, 1);
    part.first_depth = part.depth;
    return part;
  }

  /// The kernel's rows run along the longest side of the block.
  void multiply(const task& panel, const window_block& windows, const term_box& terms, bool add,
                lookahead* ahead) const {
    const dims &in = panel.strides(inputs[0]), &out = panel.strides(outputs[0]);
    dims box(1, panel.extent[on::batch]), steps(1, in[on::batch]);
    std::array<index_t, max_spatial_axes> corner{};
    std::byte* results = panel.address(outputs[0]);
    for (int axis = on::depth; axis <= on::width; ++axis) {
      const auto spatial = static_cast<std::size_t>(axis - on::depth);
      box.push_back(windows[spatial].count);
      steps.push_back(grid.axes[spatial].stride * in[axis]);
      corner[spatial] = grid.axes[spatial].position(windows[spatial].first, terms.first[spatial]);
      results += (windows[spatial].first - panel.first[axis]) * out[axis];
    }
    const std::byte* image = panel.address(inputs[0]);
    if (terms.count[3] > 0)
      image += offset_of(panel, inputs[0], corner) + terms.first[3] * in[on::channel];
    if (terms.count[3] == 0) steps = dims(box.rank(), 0);

    walk pixels = walk::over(box, steps, out);
    const walk_axis rows = pixels.take_best(
        [&](walk_axis each) { return std::min(each.extent, 2 * kernels_.panel_rows); });
    gemm_block<T> part = product_of(panel, terms);
    part.rows = rows.extent;
    part.a_stride = steps[rows.axis] / size;
    part.c_stride = out[rows.axis] / size;
    part.add = add;
    part.ahead = ahead;
    pixels.for_each([&] {
      part.a = reinterpret_cast<const T*>(image + pixels.offset(steps));
      part.c = reinterpret_cast<T*>(results + pixels.offset(out));
      panel.call([part, kernel = kernels_.multiply] { kernel(part); });
    });
  }

  gemm_kernels<T> kernels_;
  index_t panel_width_;
  std::array<index_t, max_spatial_axes + 1> chain_;  ///< The terms between restarts of a sum
};

}  // namespace

operand add_convolution_by_rows(builder& into, const operand& volumes, const operand& filters,
                                const window_grid& grid, bool packed, const dot_kernels* pairs) {
  return add_window_stage<convolution_by_rows>(into, volumes, filters, grid, packed, pairs);
}

}  // namespace weft::detail
