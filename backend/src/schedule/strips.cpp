// Finds neighbouring loops that should take turns on short strips of a tile.
//
// One loop after another, the first waits for memory and the rest leave it idle. In turns, they
// load and store as evenly as one loop with several results would.
#include "schedule/schedule.hpp"
#include "stages/loop.hpp"
#include "support/machine.hpp"

namespace weft::detail {
namespace {

bool is_dense(const array_ref& memory) {
  return memory == array_ref(memory.data, memory.type, memory.shape, dense_strides(memory.shape));
}

/// Whether each tile is one run of consecutive indices of the domain.
bool has_unbroken_tiles(const stage& owner, const dims& tile) {
  int axis = tile.rank() - 1;
  while (axis > 0 && tile[axis] == owner.domain[axis]) --axis;
  return std::all_of(tile.begin(), tile.begin() + axis, [](index_t extent) { return extent == 1; });
}

/// Whether the stage is a loop that sees each tile as one row, in every operand but its scalars.
bool has_one_row(const graph& stages, const pass& within, const stage& owner) {
  if (owner.kind != role::elementwise || !owner.demands.empty() || owner.domain.rank() == 0 ||
      owner.domain.back() == 1 ||
      !has_unbroken_tiles(owner,
                          tile_shape(owner.domain, owner.output, owner.cuts, within.loops))) {
    return false;
  }
  const auto is_row = [&](const port& through) {
    const value& home = stages[stages.home_of(through.value)];
    const bool is_scratch = home.where == place::tile || home.where == place::buffer;
    return stages.is_identity(owner, through) && (is_scratch || is_dense(home.memory));
  };
  const auto& kinds = static_cast<const loop_stage&>(owner).input_kinds;
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    if (kinds[k] != input_kind::uniform && !is_row(owner.inputs[k])) return false;
  }
  return is_row(owner.output);
}

/// Whether `other` touches what `writer` writes only at the same index, if at all.
bool keeps_in_step(const graph& stages, const stage& writer, const stage& other) {
  const value& written = stages[stages.home_of(writer.output.value)];
  bool in_step = true;
  for_each_port(other, [&](const port& through) {
    const value& touched = stages[stages.home_of(through.value)];
    if (&touched != &written && !overlap(touched.memory, written.memory)) return;
    in_step = in_step && touched.memory == written.memory && stages.is_identity(other, through);
  });
  return in_step;
}

bool can_join(const graph& stages, const stage& leader, const stage& next) {
  const auto agrees = [&](const stage* member) {
    return keeps_in_step(stages, *member, next) && keeps_in_step(stages, next, *member);
  };
  return next.domain == leader.domain && next.cuts == leader.cuts && agrees(&leader) &&
         std::ranges::all_of(static_cast<const loop_stage&>(leader).team(), agrees);
}

}  // namespace

void interleave_loops(const graph& stages, const pass& within) {
  // Operands smaller than this come from the cache, where turns would only add calls.
  const index_t least_bytes = caches().level2 / 8;
  loop_stage* leader = nullptr;
  for (stage* each : within.stages) {
    if (each->idle) continue;
    if (each->weight < least_bytes || !has_one_row(stages, within, *each)) {
      leader = nullptr;
    } else if (leader != nullptr && can_join(stages, *leader, *each)) {
      leader->lead(static_cast<loop_stage&>(*each));
    } else {
      leader = static_cast<loop_stage*>(each);
    }
  }
}

}  // namespace weft::detail
