// Makes results come out as if every input were read before any destination is written.
#include "schedule/schedule.hpp"
#include "stages/copy.hpp"
#include "support/overlap.hpp"

#include <ranges>

namespace weft::detail {
namespace {

void check_destinations(const graph& stages) {
  std::pmr::vector<address_range> ranges(stages.arena);
  for (const graph::sink& each : stages.sinks) {
    if (each.destination.data != nullptr && overlaps_itself(each.destination)) {
      fail("into", "destination ", ranges.size(), ", of shape ", each.destination.shape,
           ", overlaps itself");
    }
    const address_range range = range_of(each.destination);
    for (std::size_t other = 0; other < ranges.size(); ++other) {
      if (range.meets(ranges[other]) &&
          overlap(each.destination, stages.sinks[other].destination)) {
        fail("into", "destinations ", other, " and ", ranges.size(), " overlap");
      }
    }
    ranges.push_back(range);
  }
}

void check_constants(graph& stages) {
  for (const stage* each : stages.stages | std::views::reverse) {
    if (!stages[each->output.value].is_constant) continue;
    for (const port& input : each->inputs) stages[input.value].is_constant = true;
  }
  for (const graph::input& each : stages.inputs) {
    const value& held = stages[each.id];
    for (std::size_t k = 0; held.is_constant && k < stages.sinks.size(); ++k) {
      if (!overlap(held.memory, stages.sinks[k].destination)) continue;
      fail("prepare", "destination ", k, " overlaps a constant of shape ", held.memory.shape,
           ", which later runs would not read again; remove constant()");
    }
  }
}

/// Whether each tile reads, through `input`, only the memory that the same tile of `sink` writes.
bool reads_own_tile(const graph& stages, const stage& reader, const port& input,
                    const stage& sink) {
  if (sink.cuts.rank() == 0) return true;
  if (stages[input.value].memory != stages[sink.output.value].memory) return false;
  for (int k = 0; k < sink.cuts.rank(); ++k) {
    const cut& at = reader.cuts[k];
    const axis_map& map = input.map[at.axis];
    if (!input.splits(at.axis) || cut{map.axis, at.unit * map.step} != sink.cuts[k]) return false;
  }
  return true;
}

bool reads_before(const graph& stages, const stage& reader, const port& input, const stage& writer,
                  const stage& sink) {
  if (reader.pass != writer.pass) return reader.pass < writer.pass;
  if (&reader != &writer) {
    // Only in the sink's own pass do its cuts tell what a tile writes.
    return reader.id < writer.id && writer.pass == sink.pass &&
           reads_own_tile(stages, reader, input, sink);
  }
  return (writer.kind == role::elementwise || writer.kind == role::copy) &&
         stages.is_identity(writer, input) && stages.is_identity(writer, writer.output) &&
         stages[input.value].memory == stages[sink.output.value].memory;
}

/// A result is often spelled in terms of those before it, as new weights are in new moments, and so
/// reads what they overwrite. Computing the last first lets each go straight to its destination.
void reverse_results(graph& stages) {
  for (const graph::sink& each : stages.sinks | std::views::reverse) {
    const value& result = stages[each.source.value];
    if (result.producer == nullptr || !result.readers.empty()) continue;
    stages.stages[static_cast<std::size_t>(result.producer->id)] = nullptr;
    result.producer->id = static_cast<int>(stages.stages.size());
    stages.stages.push_back(result.producer);
  }
  std::erase(stages.stages, nullptr);
  stages.renumber();
}

}  // namespace

void add_writers(graph& stages) {
  check_destinations(stages);
  if (stages.use == purpose::run_often) check_constants(stages);
  reverse_results(stages);
  // A writer may be delayed to the very end, so what it reads must not be a destination.
  for (graph::sink& each : stages.sinks) {
    const value& source = stages[each.source.value];
    if (source.where != place::input) continue;
    if (std::ranges::any_of(stages.sinks, [&](const graph::sink& other) {
          return overlap(source.memory, other.destination);
        })) {
      each.source = stages.add(make_copy(stages, "copy", each.source, each.source.type),
                               each.source.type, each.source.shape);
    }
  }
  for (const graph::sink& each : stages.sinks) {
    stages.add_writer(make_copy(stages, "into", each.source, each.destination.type),
                      each.destination);
  }
}

bool can_write_early(const graph& stages, const stage& writer, const stage& sink) {
  const array_ref& destination = stages[sink.output.value].memory;
  const address_range written = range_of(destination);
  for (const graph::input& each : stages.inputs) {
    if (!written.meets(each.range) || stages[each.id].readers.empty() ||
        !overlap(stages[each.id].memory, destination))
      continue;
    for (const stage* reader : stages[each.id].readers) {
      for (const port& input : reader->inputs) {
        if (input.value == each.id && !reads_before(stages, *reader, input, writer, sink))
          return false;
      }
    }
  }
  return true;
}

void delay_unsafe_writes(graph& stages, pass_list& passes) {
  for (stage* sink : stages.stages) {
    if (stages[sink->output.value].where != place::destination) continue;
    if (can_write_early(stages, *sink, *sink)) continue;
    pass& old = passes[static_cast<std::size_t>(sink->pass)];
    std::erase(old.stages, sink);
    const per_axis<loop> loops = old.loops;
    sink->pass = static_cast<int>(passes.size());
    pass& last = passes.emplace_back(stages.arena);
    last.stages.push_back(sink);
    last.loops = loops;
    stages[sink->inputs[0].value].reason = "its destination overlaps an input";
  }
  std::erase_if(passes, [](const pass& each) { return each.stages.empty(); });
  number_passes(passes);
}

}  // namespace weft::detail
