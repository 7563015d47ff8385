// Packs the patches of an image, a few at a time, straight into an operand of the product kernels.
//
// With channels last, the result is [pixels, terms] by [terms, filters], and the patches are the
// rows of a. With channels first, it is [filters, terms] by [terms, pixels], and they are a panel
// of b.
#include "stages/convolution_stage.hpp"

#include "kernels/gemm/matrix_product.hpp"
#include "kernels/walk.hpp"
#include "support/mechanisms.hpp"

namespace weft::detail {
namespace {

// The patches that are packed at a time as rows of a: a few register tiles, near the size of L1.
constexpr index_t band_pixels = 24;

// The terms that are packed at a time as a panel of b, if whole channels allow.
constexpr index_t panel_terms = 256;

// The pixels that a tile needs to pay for reading the filters, and for packing them again.
constexpr index_t least_pixels = 48;
constexpr index_t preferred_pixels = 192;
constexpr index_t pixels_to_pack_filters = 1020;

/// Neighbouring output pixels along the width. `sample` counts from the box's first.
struct pixel_line {
  index_t sample;
  std::array<index_t, max_spatial_axes> first;
  index_t count;
};

/// Terms of a patch that are one strided run of the image: a part of the channels of `span` taps
/// along the width.
struct term_run {
  index_t tap;
  index_t span;
  index_t first;
  index_t count;
};

template <class T>
class convolution_stage final : public window_stage {
  static constexpr index_t size = sizeof(T);

 public:
  convolution_stage(std::pmr::memory_resource* arena, target_id target, const operand& x,
                    const operand& filters, const window_grid& windows, bool packed)
      : window_stage(arena, "conv", x, windows, filters.shape[0], filters.shape[1]),
        panel_channels_(std::clamp<index_t>(panel_terms / grid.taps(), 1, domain[on::channel])),
        multiply_(product_for(target)) {
    read_filters(filters);
    kind = role::product;
    cost = {.flops = 2,
            .cycles = 1 / static_cast<double>(multiply_.lanes()),
            .can_fetch = is_on(mechanism::product_prefetch)};
    needs.workspace =
        round_up(multiply_.workspace_bytes(), 64) +
        size * (grid.channels_last ? band_pixels * pitch() : multiply_.packed_elements());
    if (packed) {
      needs.packed = domain[on::group] * multiply_.packed_elements() * size;
    } else if (grid.channels_last) {
      needs.memo = multiply_.memo_bytes();
      needs.zeroed = multiply_.keys_bytes();
    }
    ask_for_tiles();
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const convolution_stage&>(other);
    return twin.grid == grid && twin.needs.packed == needs.packed;
  }

  void pack(const task& work) const override {
    const dims& strides = work.strides(inputs[1]);
    for (index_t group = 0; group < domain[on::group]; ++group) {
      for (index_t tap = 0; tap < domain[on::tap]; ++tap) {
        multiply_.pack_rows(
            reinterpret_cast<T*>(work.packed) + group * multiply_.packed_elements(),
            {work.address(inputs[1]) + group * strides[on::group] + tap * strides[on::tap],
             strides[on::channel], strides[on::filter]},
            tap * domain[on::channel], domain[on::channel], work.workspace);
      }
    }
  }

  void run(const task& work) const override {
    const dims& to = work.strides(outputs[0]);
    const walk all = walk::over(shape_span(work.extent).first(on::group), to);
    walk outer = all;
    walk_axis pixels = outer.take_innermost();
    if (!grid.channels_last && to[pixels.axis] != size) outer = all, pixels = {};
    task part = work;
    for (index_t group = 0; group < work.extent[on::group]; ++group) {
      part.first[on::group] = work.first[on::group] + group;
      index_t first = 0;
      outer.for_each([&] {
        const block results{part.address(outputs[0]) + outer.offset(to), to[pixels.axis],
                            to[on::filter]};
        grid.channels_last ? multiply_rows(part, results, first, pixels.extent)
                           : multiply_panels(part, results.transposed(), first, pixels.extent);
        first += pixels.extent;
      });
    }
  }

 private:
  index_t terms() const { return domain[on::channel] * domain[on::tap]; }

  /// The elements from one packed row to the next. Rows do not share the sets of a cache.
  index_t pitch() const { return round_up(multiply_.block_depth(), 64 / size) + 64 / size; }

  matrix_product<T> product_for(target_id target) const {
    constexpr dtype type = dtype_of<T>;
    if (grid.channels_last) {
      return {target,  type, type, 1, domain[on::batch] * grid.windows(), domain[on::filter],
              terms(), false};
    }
    return {target,
            type,
            type,
            1,
            domain[on::filter],
            gemm_kernels_for<T>(target).panel_columns,
            panel_channels_ * grid.taps(),
            false};
  }

  void ask_for_tiles() {
    const bool packs_again = needs.memo > 0 && !multiply_.keeps_all();
    index_t least = least_pixels;
    index_t preferred = packs_again ? pixels_to_pack_filters : preferred_pixels;
    for (int axis = on::width; axis >= (grid.channels_last ? on::batch : on::depth); --axis) {
      wishes.least[axis] = axis == on::width ? preferred_pixels : least;
      wishes.preferred[axis] = preferred;
      if (packs_again) wishes.firm_axes |= 1U << axis;
      least = ceil_div(least, std::max<index_t>(domain[axis], 1));
      preferred = ceil_div(preferred, std::max<index_t>(domain[axis], 1));
    }
    // Each tile along the filters packs its patches again.
    wishes.least[on::filter] = multiply_.panel_columns();
    wishes.preferred[on::filter] =
        grid.channels_last ? multiply_.block_columns() : domain[on::filter];
    if (grid.channels_last) wishes.granule[on::filter] = multiply_.panel_columns();
  }

  std::byte* patches(const task& work) const {
    return work.workspace + round_up(multiply_.workspace_bytes(), 64);
  }

  /// The filters as [terms, filters].
  block filters_of(const task& work) const {
    const dims& strides = work.strides(inputs[1]);
    const bool by_channels = grid.channels_last ? domain[on::channel] > 1 : domain[on::tap] == 1;
    return {work.address(inputs[1]), strides[by_channels ? on::channel : on::tap],
            strides[on::filter]};
  }

  typename matrix_product<T>::request request_for(const task& work, index_t rows, index_t columns,
                                                  index_t depth, const block& a, const block& b,
                                                  const block& c, bool add) const {
    return {.rows = rows,
            .columns = columns,
            .depth = depth,
            .a = a,
            .b = b,
            .c = c,
            .add = add,
            .workspace = work.workspace,
            .memo = work.memo,
            .ahead = work.ahead,
            .call = work.call};
  }

  /// `results` is [pixels, filters], for `count` pixels of the box from `first` on.
  void multiply_rows(const task& work, const block& results, index_t first, index_t count) const {
    const block rows{patches(work), pitch() * size, size};
    const index_t group = work.first[on::group];
    for (index_t filter = 0; filter < work.extent[on::filter];
         filter += multiply_.block_columns()) {
      const index_t columns = std::min(multiply_.block_columns(), work.extent[on::filter] - filter);
      const index_t left = work.first[on::filter] + filter;
      for (index_t k = 0; k < terms(); k += multiply_.block_depth()) {
        const index_t depth = std::min(multiply_.block_depth(), terms() - k);
        auto product = request_for(work, 0, columns, depth, rows, filters_of(work), results, k > 0);
        product.b_position = {group, k, left};
        if (needs.packed > 0) {
          product.packed_b = reinterpret_cast<const T*>(work.packed) +
                             group * multiply_.packed_elements() + multiply_.packed_offset(k, left);
        } else {
          product.b = product.b.at(k, filter);
        }
        for (index_t done = 0; done < count; done += product.rows) {
          const index_t rest = count - done;
          product.rows = rest > band_pixels && rest < band_pixels + multiply_.panel_rows()
                             ? band_pixels / 2
                             : std::min(band_pixels, rest);
          product.c = results.at(done, filter);
          pack_rows(work, rows, first + done, product.rows, k, depth);
          multiply_(product);
        }
      }
    }
  }

  void pack_rows(const task& work, const block& to, index_t first, index_t count, index_t k,
                 index_t depth) const {
    const dims& strides = work.strides(inputs[0]);
    const bool taps_join = grid[2].dilation == 1 &&
                           strides[on::width] == domain[on::channel] * size &&
                           (strides[on::channel] == size || domain[on::channel] == 1);
    const index_t span = taps_join ? grid[2].taps : 1, length = span * domain[on::channel];
    for_each_line(work, first, count, [&](index_t row, const pixel_line& line) {
      for (index_t done = 0; done < depth;) {
        const index_t within = (k + done) % length;
        const term_run run{(k + done) / length * span, span, within,
                           std::min(length - within, depth - done)};
        unfold(work, to.at(row, done), line, run);
        done += run.count;
      }
    });
  }

  /// `results` is [filters, pixels].
  void multiply_panels(const task& work, block results, index_t first, index_t count) const {
    const index_t width = multiply_.panel_columns(), taps = grid.taps();
    const block panel{patches(work), width * size, size};
    results.column_stride = size;
    for (index_t done = 0; done < count; done += width) {
      const index_t columns = std::min(width, count - done);
      // Spare lanes are multiplied too, and stale subnormals there would be slow.
      fill(work, panel.at(0, columns), panel_channels_ * taps,
           round_up(columns, multiply_.lanes()) - columns);
      for (index_t channel = 0; channel < domain[on::channel]; channel += panel_channels_) {
        const index_t channels = std::min(panel_channels_, domain[on::channel] - channel);
        for_each_line(work, first + done, columns, [&](index_t column, const pixel_line& line) {
          for (index_t tap = 0; tap < taps; ++tap) {
            unfold(work, {panel.at(tap, column).data, size, taps * panel.row_stride}, line,
                   {tap, 1, channel, channels});
          }
        });
        auto product = request_for(work, work.extent[on::filter], columns, channels * taps,
                                   filters_of(work).at(channel * taps, 0).transposed(), panel,
                                   results.at(0, done), channel > 0);
        product.packed_b = typed<T>(panel);
        multiply_(product);
      }
    }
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

  /// Packs a run of terms for each pixel of a line. `to` is [pixels, terms].
  void unfold(const task& work, const block& to, const pixel_line& line,
              const term_run& run) const {
    std::array<index_t, max_spatial_axes> at{};
    bool is_inside = true;
    for (index_t tap = run.tap, axis = max_spatial_axes - 1; axis >= 0; --axis) {
      const window_axis& along = grid.axes.begin()[axis];
      const index_t index = at.begin()[axis] =
          along.position(line.first.begin()[axis], tap % along.taps);
      is_inside = is_inside && (axis == 2 || (index >= 0 && index < along.extent));
      tap /= along.taps;
    }
    if (!is_inside) return fill(work, to, line.count, run.count);

    const dims& strides = work.strides(inputs[0]);
    const index_t step = grid[2].stride, room = grid[2].extent - at[2];
    const index_t term_stride = run.span > 1 ? size : strides[on::channel];
    const index_t start = line.sample * strides[on::batch] + offset_of(work, at);
    std::byte* const image = work.address(inputs[0]);
    const auto take = [&](index_t pixel, index_t pixels, index_t term, index_t count) {
      if (pixels <= 0 || count <= 0) return;
      const index_t pixel_stride = step * strides[on::width];
      copy(work, to.at(pixel, term - run.first),
           {image + (start + pixel * pixel_stride + term * term_stride), pixel_stride, term_stride},
           pixels, count);
    };
    const auto take_border = [&](index_t pixel, index_t end) {
      fill(work, to.at(pixel, 0), end - pixel, run.count);
      for (const index_t channels = domain[on::channel]; run.span > 1 && pixel < end; ++pixel) {
        const index_t term = std::max(run.first, -(at[2] + pixel * step) * channels);
        take(pixel, 1, term,
             std::min(run.first + run.count, (room - pixel * step) * channels) - term);
      }
    };
    // The pixels from `low` to `high` have all these taps within the image.
    const index_t low = std::min(ceil_div(std::max<index_t>(-at[2], 0), step), line.count);
    const index_t high =
        std::clamp(ceil_div(std::max<index_t>(room - run.span + 1, 0), step), low, line.count);
    take_border(0, low);
    take(low, high - low, run.first, run.count);
    take_border(high, line.count);
  }

  static void copy(const task& work, const block& to, const block& from, index_t rows,
                   index_t columns) {
    if (to.column_stride == size) return work.call.copy(to, from, rows, columns, size);
    work.call.copy(to.transposed(), from.transposed(), columns, rows, size);
  }

  static void fill(const task& work, const block& to, index_t rows, index_t columns) {
    static constexpr T zero = 0;
    const block zeros{reinterpret_cast<std::byte*>(const_cast<T*>(&zero)), 0, 0};
    if (rows > 0 && columns > 0) copy(work, to, zeros, rows, columns);
  }

  index_t panel_channels_;
  matrix_product<T> multiply_;
};

template <class T>
window_stage& make_convolution(builder& into, const auto&... arguments) {
  return into.make<convolution_stage<T>>(target_of(into), arguments...);
}

}  // namespace

operand add_unfolded_product(builder& into, const operand& volumes, const operand& filters,
                             const window_grid& grid, bool packed) {
  window_stage& added = volumes.type == dtype::float64
                            ? make_convolution<double>(into, volumes, filters, grid, packed)
                            : make_convolution<float>(into, volumes, filters, grid, packed);
  return into.add(added, volumes.type, added.result_shape());
}

}  // namespace weft::detail
