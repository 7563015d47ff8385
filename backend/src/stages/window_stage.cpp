// Maps the domain of a window stage onto its image and its result.
#include "stages/window_stage.hpp"

namespace weft::detail {

window_run run_from(const window_axis& along, index_t first, index_t end) {
  // How many taps of the first window lie before `edge`. The run ends when one of them passes it.
  const auto taps_before = [&](index_t edge) {
    const index_t taps = along.taps_before(first, edge);
    if (taps > 0) end = std::min(end, along.windows_before(taps - 1, edge));
    return taps;
  };
  window_run found{first, 0, taps_before(0)};
  found.taps = taps_before(along.extent) - found.first_tap;
  found.padded_taps = taps_before(along.extent + along.after);
  found.count = end - first;
  return found;
}

operand as_volumes(operand x, const window_grid& grid) {
  if (!grid.channels_last) x = moved_last(x, 1);
  for (int axis = grid.rank; axis < max_spatial_axes; ++axis) x = with_axis(x, 1, 1);
  return x;
}

window_stage::window_stage(std::pmr::memory_resource* arena, std::string_view title,
                           const operand& x, const window_grid& windows, index_t groups,
                           index_t filters)
    : stage(arena, title,
            std::array{x.shape[0], windows[0].windows, windows[1].windows, windows[2].windows,
                       groups, filters, x.shape.back() / groups, windows.taps()}),
      grid(windows) {
  port& image = inputs.emplace_back(x);
  image.map = map_of(x, on::channel);
  image.halos = halos_.data();
  for (int axis = on::depth; axis <= on::width; ++axis) {
    const window_axis& along = grid[axis - on::depth];
    image.opaque_axes |= 1U << axis;
    halos_.begin()[axis] = {along.stride, along.before,
                            std::max<index_t>(along.span() - along.stride, 0) - along.before};
  }
  outputs.emplace_back().map = map_of_whole(result_shape(), on::filter);
  wishes.least = wishes.preferred = dims(domain.rank(), 1);
  wishes.granule[on::channel] = domain[on::channel];
  wishes.granule[on::tap] = domain[on::tap];
}

void window_stage::read_filters(const operand& filters) {
  inputs.emplace_back(broadcast(filters, domain));
}

void window_stage::pad_like(const padded_operand& results, bool channels_last) {
  const int first = channels_last ? 1 : 2;
  for (limit end : results.padding) {
    if (end.batch_axis > 0 || end.rising_run > 0 || end.axis < first ||
        end.axis >= first + grid.rank)
      continue;
    end.axis += on::group - grid.rank - first;
    pad(end);
  }
}

per_axis<axis_map> window_stage::map_of(const operand& volumes, int within) const {
  per_axis<axis_map> map = volumes.map;
  const axis_map channels = map.erase(on::group);
  map.push_back(stretched(channels, domain[on::group], domain[within]));
  while (map.rank() < domain.rank()) map.push_back({});
  map[within] = stretched(channels, domain[within], 1);
  return map;
}

per_axis<axis_map> window_stage::map_of_whole(const dims& shape, int within) const {
  return map_of(as_volumes({.shape = shape, .map = identity_map(shape), .offset = {}}, grid),
                within);
}

void window_stage::prefer_many_pixels(int outermost) {
  constexpr index_t least_pixels = 48, preferred_pixels = 192;
  index_t least = least_pixels, preferred = preferred_pixels;
  for (int axis = on::width; axis >= outermost; --axis) {
    wishes.least[axis] = axis == on::width ? preferred_pixels : least;
    wishes.preferred[axis] = preferred;
    least = ceil_div(least, std::max<index_t>(domain[axis], 1));
    preferred = ceil_div(preferred, std::max<index_t>(domain[axis], 1));
  }
}

index_t window_stage::offset_of(const task& work, const port& image,
                                const std::array<index_t, max_spatial_axes>& at) {
  index_t offset = 0;
  for (int axis = on::depth; const index_t index : at) {
    offset += (index - work.held_from(image, axis)) * work.strides(image)[axis];
    ++axis;
  }
  return offset;
}

}  // namespace weft::detail
