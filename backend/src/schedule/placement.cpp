// Decides where each computed value lives. A whole buffer is always right; the rest is thrift.
#include "schedule/steps.hpp"
#include "support/overlap.hpp"

#include <ranges>

namespace weft::detail {
namespace {

/// Stages other than loops write only contiguous rows.
bool can_store_in(const stage& writer, const value& destination) {
  const array_ref& memory = destination.memory;
  return writer.kind == role::elementwise || memory.shape.rank() == 0 || memory.shape.back() <= 1 ||
         memory.strides.back() == destination.element_bytes;
}

void lend(schedule& plan, value_id borrower, value_id lender) {
  plan[borrower].where = place::borrowed;
  plan[borrower].lender = lender;
  plan[borrower].owner = plan.home_of(lender);
}

/// Lets the stage before a copy write straight into the copy's output.
void forward_through(schedule& plan, const stage& copy) {
  const graph& scheduled = *plan.of;
  const value_id source = copy.inputs[0].value;
  const stage* producer = scheduled[source].producer;
  if (producer == nullptr || plan[*producer].early || plan[source].where == place::borrowed) return;
  if (!scheduled.is_identity(copy, copy.inputs[0]) || !scheduled.is_identity(copy, copy.outputs[0]))
    return;
  // Filling the padding would spoil it for the others.
  if (!copy.paddings.empty() && scheduled[source].readers.size() > 1) return;

  const value_id home = plan.home_of(copy.outputs[0].value);
  if (plan[home].where == place::tile && plan[source].where != place::tile) return;
  if (plan[home].where == place::external &&
      !(can_store_in(*producer, scheduled[home]) &&
        can_write_early(plan, *producer, source, *scheduled[home].producer))) {
    return;
  }
  lend(plan, source, copy.outputs[0].value);
  plan[copy].idle = copy.paddings.empty();
}

/// The first stage that writes the memory of a sink's destination.
const stage& first_writer(const schedule& plan, const stage& sink) {
  const stage* writer = &sink;
  while (writer->kind == role::copy &&
         plan.home_of(writer->inputs[0].value) == sink.outputs[0].value) {
    writer = (*plan.of)[writer->inputs[0].value].producer;
  }
  return *writer;
}

/// Whether each element of `held` is last read just before the sink's result replaces it.
bool is_done_with(const schedule& plan, value_id held, const stage& writer, const stage& sink) {
  return std::ranges::all_of((*plan.of)[held].readers, [&](const stage* reader) {
    const int pass = plan[*reader].pass;
    if (pass < plan[writer].pass) return true;
    return pass == plan[sink].pass && plan.runs_up_to(*reader, writer) &&
           reader->kind == role::elementwise && plan[*reader].cuts == plan[sink].cuts &&
           std::ranges::all_of(reader->inputs, [&](const port& input) {
             return input.value != held || plan.of->is_identity(*reader, input);
           });
  });
}

/// Lets a destination that no input overlaps stand in for a buffer until its result is due.
void lend_destination(schedule& plan, const stage& sink) {
  if (sink.kind == role::other) return;  // It writes a slice, and the rest must stay.
  const graph& scheduled = *plan.of;
  const value& destination = scheduled[sink.outputs[0].value];
  const stage& writer = first_writer(plan, sink);
  const auto position = static_cast<std::size_t>(plan[writer].pass);
  if (position == 0 || plan.is_early(plan.passes[position - 1])) return;
  const auto is_read = [&](value_id id) { return !scheduled[id].readers.empty(); };
  if (std::ranges::any_of(destination.overlapped, is_read)) return;
  for (const stage* reader : plan.pass_of(sink).stages) {
    for (const port& input : reader->inputs) {
      if (plan[input.value].where != place::buffer) continue;
      const value& held = scheduled[input.value];
      const stage& producer = *held.producer;
      if (plan[producer].early || plan[producer].pass >= plan[writer].pass ||
          producer.kind == role::copy || held.memory.shape != destination.memory.shape ||
          held.element_bytes != destination.element_bytes || !can_store_in(producer, destination) ||
          !is_done_with(plan, input.value, writer, sink)) {
        continue;
      }
      return lend(plan, input.value, sink.outputs[0].value);
    }
  }
}

/// Lets a loop write a tile over one that it is the last to read.
void overwrite_input(schedule& plan, const stage& writer, const port& output) {
  const graph& scheduled = *plan.of;
  if (plan[plan.home_of(output.value)].where != place::tile ||
      !scheduled.is_identity(writer, output))
    return;
  for (const port& input : writer.inputs) {
    const auto is_same_access = [&](const port& other) {
      return other.value != input.value || other.same_access(input);
    };
    const auto is_done = [&](const stage* reader) { return plan.runs_up_to(*reader, writer); };
    if (plan[input.value].where == place::tile && input.element_bytes == output.element_bytes &&
        scheduled.is_identity(writer, input) &&
        scheduled[input.value].producer->kind != role::copy &&
        std::ranges::all_of(writer.inputs, is_same_access) &&
        std::ranges::all_of(scheduled[input.value].readers, is_done)) {
      return lend(plan, input.value, output.value);
    }
  }
}

}  // namespace

schedule place_values(schedule plan, const options& settings) {
  const graph& scheduled = *plan.of;
  for (const stage* each : scheduled.stages) {
    if (scheduled.is_sink(*each)) continue;
    const auto is_near = [&](const stage* reader) {
      return plan[*reader].pass == plan[*each].pass;
    };
    for (const port& output : each->outputs) {
      value_slot& result = plan[output.value];
      if (each->kind != role::check &&
          std::ranges::all_of(scheduled[output.value].readers, is_near)) {
        result.where = place::tile;
      } else if (plan[*each].early) {
        result.reason = needed_by_check;
      } else if (!settings.fuse) {
        result.reason = "fusion is off";
      }
    }
  }
  for (const stage* each : scheduled.stages | std::views::reverse) {
    if (each->kind == role::copy) forward_through(plan, *each);
    if (each->kind == role::elementwise && settings.fuse)
      overwrite_input(plan, *each, each->outputs[0]);
  }
  for (const stage* each : scheduled.stages) {
    if (settings.fuse && scheduled.is_sink(*each)) lend_destination(plan, *each);
  }
  return plan;
}

}  // namespace weft::detail
