// Decides where each computed value lives. A whole buffer is always right; the rest is thrift.
#include "schedule/schedule.hpp"

#include <ranges>

namespace weft::detail {
namespace {

/// Stages other than loops write only contiguous rows.
bool can_store_in(const stage& writer, const value& home) {
  const array_ref& memory = home.memory;
  return home.where != place::destination || writer.kind == role::elementwise ||
         memory.shape.rank() == 0 || memory.shape.back() <= 1 ||
         memory.strides.back() == home.element_bytes;
}

void lend(value& borrower, value_id lender) {
  borrower.where = place::borrowed;
  borrower.lender = lender;
}

/// Lets the stage before a copy write straight into the copy's output.
void forward_through(graph& stages, stage& copy) {
  value& source = stages[copy.inputs[0].value];
  stage* producer = source.producer;
  if (producer == nullptr || producer->early || source.where == place::borrowed) return;
  if (!stages.is_identity(copy, copy.inputs[0]) || !stages.is_identity(copy, copy.output)) return;
  if (!copy.paddings.empty() && source.readers.size() > 1) return;  // Filling would spoil it.

  const value& home = stages[stages.home_of(copy.output.value)];
  if (producer->pass != copy.pass && home.where == place::tile) return;
  if (source.where != place::tile && home.where == place::tile) return;
  if (home.where == place::destination &&
      !(can_store_in(*producer, home) && can_write_early(stages, *producer, *home.producer))) {
    return;
  }
  lend(source, copy.output.value);
  copy.idle = copy.paddings.empty();
}

/// The first stage that writes the memory of a sink's destination.
const stage& first_writer(const graph& stages, const stage& sink) {
  const stage* writer = &sink;
  while (writer->kind == role::copy && stages[writer->inputs[0].value].where == place::borrowed &&
         stages.home_of(writer->inputs[0].value) == sink.output.value) {
    writer = stages[writer->inputs[0].value].producer;
  }
  return *writer;
}

/// Whether each element of `held` is last read just before the sink's result replaces it.
bool is_done_with(const graph& stages, value_id held, const stage& writer, const stage& sink) {
  return std::ranges::all_of(stages[held].readers, [&](const stage* reader) {
    if (reader->pass < writer.pass) return true;
    return reader->pass == sink.pass && writer.pass == sink.pass && reader->id <= writer.id &&
           reader->kind == role::elementwise && reader->cuts == sink.cuts &&
           std::ranges::all_of(reader->inputs, [&](const port& input) {
             return input.value != held || stages.is_identity(*reader, input);
           });
  });
}

/// Lets a destination that no input overlaps stand in for a buffer until its result is due.
void lend_destination(graph& stages, const pass& last, const stage& sink) {
  const value& destination = stages[sink.output.value];
  const stage& writer = first_writer(stages, sink);
  for (const stage* reader : last.stages) {
    for (const port& input : reader->inputs) {
      value& held = stages[input.value];
      if (held.where != place::buffer || held.producer->early ||
          held.producer->pass >= writer.pass || held.producer->kind == role::copy ||
          held.memory.shape != destination.memory.shape ||
          held.element_bytes != destination.element_bytes ||
          !can_store_in(*held.producer, destination) ||
          !is_done_with(stages, input.value, writer, sink)) {
        continue;
      }
      const bool is_read = std::ranges::any_of(stages.inputs, [&](const graph::input& each) {
        return !stages[each.id].readers.empty() &&
               overlap(stages[each.id].memory, destination.memory);
      });
      if (!is_read) lend(held, sink.output.value);
      return;
    }
  }
}

}  // namespace

void place_values(graph& stages, pass_list& passes, bool fuse) {
  for (const stage* each : stages.stages) {
    value& result = stages[each->output.value];
    const auto is_near = [&](const stage* reader) { return reader->pass == each->pass; };
    if (result.where == place::destination) continue;
    if (each->kind != role::check && std::ranges::all_of(result.readers, is_near)) {
      result.where = place::tile;
    } else if (each->early) {
      result.reason = needed_by_check;
    } else if (!fuse) {
      result.reason = "fusion is off";
    }
  }
  for (stage* each : stages.stages | std::views::reverse) {
    if (each->kind == role::copy) forward_through(stages, *each);
  }
  if (!fuse) return;
  for (const pass& each : passes) {
    for (const stage* sink : each.stages) {
      if (stages[sink->output.value].where == place::destination)
        lend_destination(stages, each, *sink);
    }
  }
}

}  // namespace weft::detail
