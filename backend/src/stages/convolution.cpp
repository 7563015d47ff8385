// Spells a convolution in stages. Only the shape of one sample decides how, so that its bits do not
// depend on the batch.
#include "kernels/gemm/dots.hpp"
#include "stages/convolution_stage.hpp"
#include "stages/copy.hpp"

namespace weft::detail {
namespace {

// A product's vectors run along the filters of a group, or along the pixels of an image. With fewer
// than these, the other way is worth transposing for.
constexpr index_t least_filters = 8;
constexpr index_t least_windows = 16;

operand copied(builder& into, const operand& x) {
  return into.add(make_copy(into, "transpose", x, x.type), x.type, x.shape);
}

/// [groups, filters, channels, taps], stored as [taps, channels, groups, filters], with the filters
/// filled up to a `multiple`.
operand with_filters_last(builder& into, const operand& filters, index_t multiple) {
  const per_axis<int> stored(std::array{3, 2, 0, 1}), back(std::array{2, 3, 1, 0});
  const operand moved = permuted(filters, stored);
  return permuted(with_spare_room(into, moved, round_up(moved.shape[3], multiple) - moved.shape[3]),
                  back);
}

/// Copies bfloat16 into values whose elements each hold two, neighbours on the last axis.
class pairing_stage final : public stage {
 public:
  pairing_stage(std::pmr::memory_resource* arena, const operand& x)
      : stage(arena, "pair", x.shape) {
    inputs.emplace_back(x);
    (outputs.emplace_back().map = identity_map(domain)).back().divisor = 2;
    wishes.granule.back() = 2;
  }

  bool equals(const stage&) const override { return true; }

  void run(const task& work) const override {
    dims to = work.strides(outputs[0]);
    to.back() = sizeof(bfloat16);
    work.call.copy_box(work.extent, work.address(outputs[0]), to, work.address(inputs[0]),
                       work.strides(inputs[0]), sizeof(bfloat16));
  }
};

/// `x` rounded to bfloat16, with each two neighbours on `axis` in the bits of one float.
operand in_pairs(builder& into, const operand& x, int axis) {
  const operand halves = add_conversion(into, moved_last(x, axis), dtype::bfloat16);
  dims shape = halves.shape;
  shape.back() /= 2;
  return with_axis_moved(into.add(into.make<pairing_stage>(halves), dtype::float32, shape),
                         x.rank() - 1, axis);
}

/// Whether the result is best computed with its channels last.
bool suits_channels_last(const window_grid& grid, index_t filters, index_t channels) {
  if (filters < least_filters) return grid.channels_last && filters == 1 && channels == 1;
  if (grid.channels_last || grid.windows() < least_windows) return true;
  // With channels last, each pixel costs a transpose of the input that is new to it and of its
  // results. With channels first, it costs packing all its taps.
  index_t share = 1;
  for (const window_axis& along : grid.axes) share *= std::min(along.stride, along.taps);
  return share * channels + filters < grid.taps() * channels;
}

}  // namespace

operand add_convolution(builder& into, const operand& x, const operand& filters,
                        const window_grid& grid, index_t groups, precision allowed) {
  const index_t outputs = filters.shape[0], own = outputs / groups, channels = filters.shape[1];
  if (channels == 0 || outputs == 0)
    return zeros_of(into, x.type, grid.shape_for(x.shape[0], outputs));
  const operand rows = add_reshape(into, filters, std::array{outputs, channels * grid.taps()});
  const operand grouped = add_reshape(into, rows, std::array{groups, own, channels, grid.taps()});
  operand volumes = as_volumes(x, grid);

  window_grid stored = grid;
  stored.channels_last = suits_channels_last(grid, own, channels);
  const dot_kernels pairs = allowed == precision::bfloat16 && x.type == dtype::float32 &&
                                    stored.channels_last && own >= least_filters &&
                                    channels % 2 == 0
                                ? dot_kernels_for(target_of(into))
                                : dot_kernels{};
  if (pairs.multiply_pairs != nullptr) {
    volumes = in_pairs(into, volumes, volumes.rank() - 1);
  } else if (stored.channels_last != grid.channels_last) {
    const int last = volumes.rank() - 1, place = stored.channels_last ? last : 1;
    volumes = moved_last(copied(into, with_axis_moved(volumes, last, place)), place);
  }

  operand result;
  const index_t lanes = gemm_kernels_for<float>(target_of(into)).lanes;
  if (pairs.multiply_pairs != nullptr) {
    result = add_convolution_by_rows(into, volumes,
                                     with_filters_last(into, in_pairs(into, grouped, 2), lanes),
                                     stored, false, &pairs);
  } else if (channels == 1 && own < least_filters) {
    const operand laid_out = stored.channels_last ? with_filters_last(into, grouped, 1) : grouped;
    result = add_stencil(into, volumes, &laid_out, stored, window_rule::weighted_sum);
  } else if (!stored.channels_last) {
    result = add_convolution_by_panels(into, volumes, grouped, stored);
  } else if (filters.constant && into[grouped.value].from == origin::input &&
             into.packs_constants()) {
    result = add_convolution_by_rows(into, volumes, grouped, stored, true);
  } else {
    result = add_convolution_by_rows(into, volumes, with_filters_last(into, grouped, lanes), stored,
                                     false);
  }
  if (stored.channels_last == grid.channels_last) return result;
  return grid.channels_last ? moved_last(result, 1) : with_axis_moved(result, result.rank() - 1, 1);
}

}  // namespace weft::detail
