// Finds the memory that streams through a pass, for its busiest stage to fetch ahead.
#include "kernels/lookahead.hpp"
#include "schedule/steps.hpp"
#include "support/machine.hpp"

#include <optional>
#include <ranges>

namespace weft::detail {
namespace {

/// The bytes from the first element of a tile to its last, if they are few and nearly gapless.
std::optional<index_t> stretch_of(const schedule& plan, const stage& owner, const port& through) {
  const dims& strides = plan[plan.home_of(through.value)].strides;
  const dims shape = tile_shape((*plan.of)[through.value].memory.shape, through, plan[owner].cuts,
                                plan.pass_of(owner).loops);
  index_t bytes = through.element_bytes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] < 0) return std::nullopt;
    bytes += (shape[axis] - 1) * strides[axis];
  }
  const index_t most = std::min(2 * volume(shape) * through.element_bytes, caches().level2 / 4);
  return bytes <= most ? std::optional(bytes) : std::nullopt;
}

/// The stream behind a port, if tiles go through its value in stretches. With `is_late`, a tile has
/// touched its stretch before it can fetch, so it fetches the next.
std::optional<stream> stream_of(const schedule& plan, const stage& owner, const port& through,
                                bool is_late) {
  const value_id home = plan.home_of(through.value);
  if (plan[home].where == place::tile || (*plan.of)[home].bytes() < caches().level2 / 2)
    return std::nullopt;
  const std::optional<index_t> stretch = stretch_of(plan, owner, through);
  if (!stretch) return std::nullopt;

  dims strides = plan.strides_of(through);
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (through.slides(axis)) strides[axis] *= through.halos[axis].stride;
  }
  stream found{&through, 0, {}, *stretch, through.element_bytes};
  for (const loop& along : plan.pass_of(owner).loops) {
    const cut& at = plan[owner].cuts.begin()[found.steps.rank()];
    if (through.splits(at.axis) || through.slides(at.axis) || along.tile == along.count) {
      if (found.bytes < *stretch && along.tile < along.count) return std::nullopt;
      found.steps.push_back(at.unit / through.map[at.axis].divisor * strides[at.axis]);
    } else {
      // The tiles of this loop read the same stretch, so each fetches a part of the next.
      if (found.bytes < *stretch) return std::nullopt;
      found.steps.push_back(ceil_div(*stretch, along.count));
      found.bytes = found.steps.back() * along.tile;
      is_late = true;
    }
  }
  if (is_late) found.start = *stretch;
  for (int axis = 0; axis < owner.domain.rank(); ++axis) {
    found.end += (owner.domain[axis] - 1) / through.map[axis].divisor * strides[axis];
  }
  return found;
}

void add_streams(const schedule& plan, pass& within) {
  const auto work_of = [](const stage* each) { return each->cost.can_fetch ? each->cycles() : 0; };
  const stage* busiest = std::ranges::max(within.stages, {}, work_of);
  if (work_of(busiest) == 0) return;

  // The same memory may be an input and a destination, so this goes by where it was when planned.
  const auto same_memory = [&](const port& a, const port& b) {
    const value_id home = plan.home_of(a.value);
    const value_id other = plan.home_of(b.value);
    const std::byte* data = (*plan.of)[home].memory.data;
    return home == other || (data != nullptr && data == (*plan.of)[other].memory.data);
  };
  // Later stages come first: theirs is the memory of this very tile.
  for (const stage* each : within.stages | std::views::reverse) {
    for_each_port(*each, [&](const port& through) {
      // Fetching what a loop is about to store gains nothing, and crowds the cache.
      if (busiest->kind == role::elementwise && same_memory(through, busiest->outputs[0])) return;
      const auto found = stream_of(plan, *each, through, each->id <= busiest->id);
      const auto is_known = [&](const stream& known) {
        return same_memory(*known.through, through);
      };
      if (found && within.streams.size() < lookahead::capacity &&
          std::ranges::none_of(within.streams, is_known)) {
        within.streams.push_back(*found);
      }
    });
  }
  if (!within.streams.empty()) within.fetcher = busiest;
}

}  // namespace

schedule find_streams(schedule plan, const options&) {
  for (pass& each : plan.passes) {
    if (each.tiles() > 1 && !each.has_summed_loop()) add_streams(plan, each);
  }
  return plan;
}

}  // namespace weft::detail
