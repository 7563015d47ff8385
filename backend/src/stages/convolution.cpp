// Spells a convolution in stages. Only the shape of one sample decides how, so that its bits do not
// depend on the batch.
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

/// [groups, filters, channels, taps], stored as [taps, channels, groups, filters].
operand with_filters_last(builder& into, const operand& filters) {
  const per_axis<int> stored(std::array{3, 2, 0, 1}), back(std::array{2, 3, 1, 0});
  return permuted(copied(into, permuted(filters, stored)), back);
}

}  // namespace

operand add_convolution(builder& into, const operand& x, const operand& filters,
                        const window_grid& grid, index_t groups) {
  const index_t outputs = filters.shape[0], own = outputs / groups, channels = filters.shape[1];
  if (channels == 0 || outputs == 0) {
    constexpr double zero = 0;  // Its bits are those of a float's, too.
    return broadcast(add_scalar(into, x.type, &zero), grid.shape_for(x.shape[0], outputs));
  }
  const operand rows = add_reshape(into, filters, std::array{outputs, channels * grid.taps()});
  const operand grouped = add_reshape(into, rows, std::array{groups, own, channels, grid.taps()});
  operand volumes = as_volumes(x, grid);

  window_grid stored = grid;
  const bool is_depthwise = channels == 1 && own < least_filters;
  stored.channels_last = grid.channels_last
                             ? own >= least_filters || (is_depthwise && own == 1)
                             : grid.windows() < least_windows && own >= least_filters;
  if (grid.channels_last && !stored.channels_last)
    volumes = moved_last(copied(into, with_axis_moved(volumes, volumes.rank() - 1, 1)), 1);

  const bool packed = stored.channels_last && !is_depthwise && filters.constant &&
                      into[grouped.value].from == origin::input && into.packs_constants();
  const operand laid_out =
      stored.channels_last && !packed ? with_filters_last(into, grouped) : grouped;
  const operand result =
      is_depthwise ? add_stencil(into, volumes, &laid_out, stored, window_rule::weighted_sum)
                   : add_unfolded_product(into, volumes, laid_out, stored, packed);
  if (stored.channels_last == grid.channels_last) return result;
  return grid.channels_last ? moved_last(result, 1) : with_axis_moved(result, result.rank() - 1, 1);
}

}  // namespace weft::detail
