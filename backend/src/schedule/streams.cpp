// Finds the memory that streams through a pass, for its busiest stage to fetch ahead.
#include "kernels/lookahead.hpp"
#include "schedule/schedule.hpp"
#include "system/machine.hpp"

#include <optional>

namespace weft::detail {
namespace {

/// The stream behind a port, if each tile touches a new and nearly gapless stretch of it.
std::optional<stream> stream_of(const graph& stages, const pass& within, const stage& owner,
                                const port& through) {
  const value& home = stages[stages.home_of(through.value)];
  if (through.base == nullptr || home.bytes() < caches().level2 / 2) return std::nullopt;
  stream found{through.base, {}, through.element_bytes, through.base + through.element_bytes};
  for (int k = 0; k < within.loops.rank(); ++k) {
    const auto [axis, unit] = owner.cuts[k];
    if (!through.splits(axis) && within.loops[k].tile < within.loops[k].count) return std::nullopt;
    found.steps.push_back(unit / through.map[axis].divisor * through.strides[axis]);
  }
  for (int axis = 0; axis < owner.domain.rank(); ++axis) {
    found.end += (owner.domain[axis] - 1) / through.map[axis].divisor * through.strides[axis];
  }
  const dims shape = tile_shape(home.memory.shape, through, owner.cuts, within.loops);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (home.memory.strides[axis] < 0) return std::nullopt;
    found.bytes += (shape[axis] - 1) * home.memory.strides[axis];
  }
  const index_t most = std::min(2 * volume(shape) * through.element_bytes, caches().level2 / 4);
  return found.bytes <= most ? std::optional(found) : std::nullopt;
}

}  // namespace

void find_streams(const graph& stages, pass& within) {
  if (within.tiles() == 1) return;
  const auto work_of = [](const stage* each) { return each->can_fetch ? each->cycles() : 0; };
  const stage* busiest = std::ranges::max(within.stages, {}, work_of);
  if (work_of(busiest) == 0) return;
  within.fetcher = busiest;
  within.fetching_work =
      static_cast<double>(volume(busiest->domain)) / static_cast<double>(within.tiles());

  for (const stage* each : within.stages) {
    for_each_port(*each, [&](const port& through) {
      // A loop fetches its own output, and only just ahead, which leaves more room in the cache.
      if (busiest->kind == role::elementwise && through.base == busiest->output.base) return;
      std::optional<stream> found = stream_of(stages, within, *each, through);
      if (!found || within.streams.size() == lookahead::capacity) return;
      // It is too late for what this tile has already touched, so the next tile's is fetched.
      if (each->id <= busiest->id) found->base += found->bytes;
      const auto is_known = [&](const stream& known) {
        return std::abs(known.base - found->base) <= found->bytes;
      };
      if (std::ranges::none_of(within.streams, is_known)) within.streams.push_back(*found);
    });
  }
}

}  // namespace weft::detail
