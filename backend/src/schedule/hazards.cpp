// Makes results come out as if every input were read before any destination is written.
#include "schedule/steps.hpp"
#include "support/overlap.hpp"

namespace weft::detail {
namespace {

/// A stage that stores the value `written` in the destination of `sink`.
struct write {
  const stage& writer;
  value_id written;
  const stage& sink;
};

/// Whether each tile reads, through `input`, only the elements that the same tile of `sink` writes.
bool reads_own_tile(const schedule& plan, const stage& reader, const port& input,
                    const stage& sink) {
  for (std::size_t k = 0; k < plan[sink].cuts.size(); ++k) {
    if (plan[sink].cuts[k].runs != turn::every) continue;
    const cut& at = plan[reader].cuts[k];
    const axis_map& map = input.map[at.axis];
    if (!input.splits(at.axis) || at.serves_halo ||
        cut{map.axis, at.unit * map.step} != plan[sink].cuts[k])
      return false;
  }
  return true;
}

/// Whether `reader` has taken what it needs of `input` before `change` replaces it.
bool reads_before(const schedule& plan, const stage& reader, const port& input, const write& change,
                  bool coincide) {
  const auto& [writer, written, sink] = change;
  if (plan[reader].pass != plan[writer].pass) return plan[reader].pass < plan[writer].pass;
  // A write before the last piece of a summed loop could come before any reader's turn.
  if (plan[sink].runs() != turn::every && plan[writer].pass == plan[sink].pass &&
      plan[writer].runs() != turn::last)
    return false;
  if (&reader == &writer) {
    if (input.is_updated) return coincide;
    return coincide && (writer.kind == role::elementwise || writer.kind == role::copy) &&
           plan.of->is_identity(writer, input) &&
           plan.of->is_identity(writer, writer.output_for(written));
  }
  // Only in the sink's own pass do its cuts tell what a tile writes.
  if (reader.id > writer.id || plan[writer].pass != plan[sink].pass) return false;
  return plan[sink].cuts.empty() || (coincide && reads_own_tile(plan, reader, input, sink));
}

bool is_read_before(const schedule& plan, value_id read, const write& change, bool coincide) {
  for (const stage* reader : (*plan.of)[read].readers) {
    for (const port& input : reader->inputs) {
      if (input.value == read && !reads_before(plan, *reader, input, change, coincide))
        return false;
    }
  }
  return true;
}

}  // namespace

bool can_write_early(const schedule& plan, const stage& writer, value_id written,
                     const stage& sink) {
  const value& destination = (*plan.of)[sink.outputs[0].value];
  return std::ranges::all_of(destination.overlapped, [&](value_id id) {
    return is_read_before(plan, id, {writer, written, sink},
                          (*plan.of)[id].memory == destination.memory);
  });
}

bool tolerates_overlap(const schedule& plan, value_id input, value_id destination, bool coincide) {
  const graph& scheduled = *plan.of;
  for (const stage* writer : scheduled.stages) {
    for (const port& output : writer->outputs) {
      if (plan.home_of(output.value) != destination) continue;
      const auto runs_beside = [&](const stage* reader) {
        return plan[*reader].pass != plan[*writer].pass &&
               plan.pass_of(*reader).wave == plan.pass_of(*writer).wave;
      };
      const write change{*writer, output.value, *scheduled[destination].producer};
      if (!is_read_before(plan, input, change, coincide) ||
          std::ranges::any_of(scheduled[input].readers, runs_beside)) {
        return false;
      }
    }
  }
  return true;
}

schedule delay_unsafe_writes(schedule plan, const options&) {
  for (const stage* sink : plan.of->stages) {
    if (!plan.of->is_sink(*sink) || can_write_early(plan, *sink, sink->outputs[0].value, *sink))
      continue;
    pass& old = plan.passes[static_cast<std::size_t>(plan[*sink].pass)];
    std::erase(old.stages, sink);
    pass last(plan.of->arena());
    last.stages.push_back(sink);
    last.loops = old.loops;
    plan[*sink].pass = static_cast<int>(plan.passes.size());
    plan.passes.push_back(std::move(last));
    plan[sink->inputs[0].value].reason = "its destination overlaps an input";
  }
  std::erase_if(plan.passes, [](const pass& each) { return each.stages.empty(); });
  plan.number_passes();
  return plan;
}

}  // namespace weft::detail
