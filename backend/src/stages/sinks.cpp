// Checks the destinations, and gives each a stage that copies its result there. The scheduler
// usually makes that copy needless.
#include "stages/sinks.hpp"

#include "stages/copy.hpp"
#include "support/overlap.hpp"

#include <ranges>

namespace weft::detail {
namespace {

void check_destinations(builder& into) {
  std::pmr::vector<address_range> ranges(arena_of(into));
  for (const auto& [destination, source] : into.sinks) {
    if (destination.data != nullptr && overlaps_itself(destination)) {
      fail("into", "destination ", ranges.size(), ", of shape ", destination.shape,
           ", overlaps itself");
    }
    const address_range range = range_of(destination);
    for (std::size_t other = 0; other < ranges.size(); ++other) {
      if (range.meets(ranges[other]) && overlap(destination, into.sinks[other].destination)) {
        fail("into", "destinations ", other, " and ", ranges.size(), " overlap");
      }
    }
    ranges.push_back(range);
  }
}

bool is_written(const builder& into, const array_ref& memory) {
  return std::ranges::any_of(
      into.sinks, [&](const builder::sink& each) { return overlap(memory, each.destination); });
}

void check_constants(const builder& into) {
  for (const value_id id : into.so_far().inputs) {
    if (!into[id].is_constant || !is_written(into, into[id].memory)) continue;
    fail("prepare", "a destination overlaps a constant of shape ", into[id].memory.shape,
         ", which later runs would not read again; remove constant()");
  }
}

/// A result is often spelled in terms of those before it, as new weights are in new moments, and so
/// reads what they overwrite. Computing the last first lets each go straight to its destination.
void reverse_results(builder& into) {
  const auto is_unread = [&](const port& output) { return into[output.value].readers.empty(); };
  for (const builder::sink& each : into.sinks | std::views::reverse) {
    const stage* producer = into[each.source.value].producer;
    if (producer != nullptr && std::ranges::all_of(producer->outputs, is_unread))
      into.postpone(*producer);
  }
}

}  // namespace

void add_sink(builder& into, const operand& destination, const operand& source) {
  if (into[destination.value].from != origin::input) {
    fail("into", "these strides cannot be reshaped to ", destination.shape,
         " without a copy; reshape the expression instead");
  }
  into.sinks.push_back({into.memory_of(destination), source});
}

void add_sink_stages(builder& into) {
  check_destinations(into);
  if (into.use == purpose::run_often) check_constants(into);
  reverse_results(into);
  // A sink may be delayed to the very end, so what it reads must not be a destination.
  for (auto& [destination, source] : into.sinks) {
    if (into[source.value].from != origin::input || !is_written(into, into[source.value].memory))
      continue;
    source = into.add(make_copy(into, "copy", source, source.type), source.type, source.shape);
  }
  for (const auto& [destination, source] : into.sinks) {
    stage& sink = make_copy(into, "into", source, destination.type);
    port& output = sink.outputs.emplace_back();
    output.map = identity_map(sink.domain);
    output.value = into.add_value(destination, origin::destination);
    into.connect(sink);
  }
}

}  // namespace weft::detail
