// Finds the memory that streams through a pass, for its busiest stage to fetch ahead.
#include "kernels/lookahead.hpp"
#include "schedule/schedule.hpp"
#include "support/machine.hpp"

#include <optional>
#include <ranges>

namespace weft::detail {
namespace {

/// The bytes from the first element of a tile to its last, if they are few and nearly gapless.
std::optional<index_t> stretch_of(const value& home, const pass& within, const stage& owner,
                                  const port& through) {
  const dims shape = tile_shape(home.memory.shape, through, owner.cuts, within.loops);
  index_t bytes = through.element_bytes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (home.memory.strides[axis] < 0) return std::nullopt;
    bytes += (shape[axis] - 1) * home.memory.strides[axis];
  }
  const index_t most = std::min(2 * volume(shape) * through.element_bytes, caches().level2 / 4);
  return bytes <= most ? std::optional(bytes) : std::nullopt;
}

/// The stream behind a port, if tiles go through its value in stretches. With `is_late`, a tile has
/// touched its stretch before it can fetch, so it fetches the next.
std::optional<stream> stream_of(const graph& stages, const pass& within, const stage& owner,
                                const port& through, bool is_late) {
  const value& home = stages[stages.home_of(through.value)];
  if (through.base == nullptr || home.bytes() < caches().level2 / 2) return std::nullopt;
  const std::optional<index_t> stretch = stretch_of(home, within, owner, through);
  if (!stretch) return std::nullopt;

  stream found{through.base, {}, *stretch, through.base + through.element_bytes};
  for (int k = 0; k < within.loops.rank(); ++k) {
    const auto [axis, unit] = owner.cuts[k];
    const loop& along = within.loops[k];
    if (through.splits(axis) || along.tile == along.count) {
      if (found.bytes < *stretch && along.tile < along.count) return std::nullopt;
      found.steps.push_back(unit / through.map[axis].divisor * through.strides[axis]);
    } else {
      // The tiles of this loop read the same stretch, so each fetches a part of the next.
      if (found.bytes < *stretch) return std::nullopt;
      found.steps.push_back(ceil_div(*stretch, along.count));
      found.bytes = found.steps.back() * along.tile;
      is_late = true;
    }
  }
  if (is_late) found.base += *stretch;
  for (int axis = 0; axis < owner.domain.rank(); ++axis) {
    found.end += (owner.domain[axis] - 1) / through.map[axis].divisor * through.strides[axis];
  }
  return found;
}

}  // namespace

void find_streams(const graph& stages, pass& within) {
  if (within.tiles() == 1) return;
  const auto work_of = [](const stage* each) { return each->can_fetch ? each->cycles() : 0; };
  const stage* busiest = std::ranges::max(within.stages, {}, work_of);
  if (work_of(busiest) == 0) return;

  // Later stages come first: theirs is the memory of this very tile.
  for (const stage* each : within.stages | std::views::reverse) {
    for_each_port(*each, [&](const port& through) {
      // A loop fetches its own output, and only just ahead, which leaves more room in the cache.
      if (busiest->kind == role::elementwise && through.base == busiest->output.base) return;
      const auto found = stream_of(stages, within, *each, through, each->id <= busiest->id);
      if (!found || within.streams.size() == lookahead::capacity) return;
      const auto is_known = [&](const stream& known) {
        return std::abs(known.base - found->base) <= found->bytes;
      };
      if (std::ranges::none_of(within.streams, is_known)) within.streams.push_back(*found);
    });
  }
  if (!within.streams.empty()) within.fetcher = busiest;
}

}  // namespace weft::detail
