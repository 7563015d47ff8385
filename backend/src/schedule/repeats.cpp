// A statistic repeats each group's result across the group, which lets a loop read it in long rows.
// With groups inside those rows, the repeats would outweigh the data. This step removes them, and
// has the loop take each group as a row of its own.
#include "schedule/schedule.hpp"
#include "stages/loop.hpp"

namespace weft::detail {
namespace {

/// Whether `reader` skips the repeats anyway, or would do better to.
bool can_do_without(const stage& reader, const port& input, const axis_map& repeats) {
  if (input.offset[repeats.axis] != 0) return false;
  const auto skips = [&](const axis_map& map) {
    return map.axis != repeats.axis || map.step % repeats.step == 0;
  };
  if (std::ranges::all_of(input.map, skips)) return true;

  const int last = reader.domain.rank() - 1;
  if (reader.kind != role::elementwise || input.map[last] != axis_map{repeats.axis, 1} ||
      !std::all_of(input.map.begin(), &input.map[last], skips) ||
      reader.domain[last] % repeats.step != 0) {
    return false;
  }
  const auto& loop = static_cast<const loop_stage&>(reader);
  if (loop.group_width() != 1 && loop.group_width() != repeats.step) return false;
  // Results that several rows share cost little to repeat.
  for (int axis = 0; axis < last; ++axis) {
    if (reader.domain[axis] > 1 && input.map[axis].axis < 0) return false;
  }
  // A row's last vector overlaps the one before, which wastes too much of a short row.
  return repeats.step % loop.lanes() == 0 || repeats.step > 2 * loop.lanes();
}

void skip_repeats(stage& reader, port& input, const axis_map& repeats) {
  for (axis_map& map : input.map) {
    if (map.axis != repeats.axis) continue;
    if (map.step % repeats.step == 0) {
      map.step /= repeats.step;
    } else {
      static_cast<loop_stage&>(reader).read_by_groups(input, repeats.step);
    }
  }
}

}  // namespace

void drop_repeats(graph& stages) {
  for (stage* producer : stages.stages) {
    if (producer->repeating_axis < 0) continue;
    axis_map& repeats = producer->output.map[producer->repeating_axis];
    value& result = stages[producer->output.value];
    const auto agrees = [&](const stage* reader) {
      return std::ranges::all_of(reader->inputs, [&](const port& input) {
        return input.value != producer->output.value || can_do_without(*reader, input, repeats);
      });
    };
    if (!std::ranges::all_of(result.readers, agrees)) continue;
    for (stage* reader : result.readers) {
      for (port& input : reader->inputs) {
        if (input.value == producer->output.value) skip_repeats(*reader, input, repeats);
      }
    }
    result.memory.shape[repeats.axis] /= std::exchange(repeats.step, 1);
    producer->repeating_axis = -1;
  }
}

}  // namespace weft::detail
