// Describes a plan: its passes, its buffers, and the work that today's lengths leave it.
#include "runtime/plan_body.hpp"

#include <range/v3/numeric/accumulate.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/map.hpp>
#include <range/v3/view/zip.hpp>

#include <map>

namespace weft::detail {
namespace {

/// For each stage, by its id, the indices of its domain that are computed and that are written.
struct work_done {
  index_t computed = 0;
  index_t written = 0;
};

index_t live_volume(const stage& owner, const task& work) {
  if (work.steps == nullptr || volume(work.live) == 0) return volume(work.live);
  const index_t samples = work.live[owner.paddings.back().batch_axis];
  index_t steps = 0;
  for (index_t sample = 0; sample < samples; ++sample) steps += (*work.steps)[sample];
  return volume(work.live) / samples / work.steps->most * steps;
}

std::vector<work_done> count_work(plan_body& body) {
  body.run_checks();
  const schedule& plan = body.plan();
  std::vector<work_done> counts(plan.stages.size());
  const auto count = [&](const stage& owner, const task& work) {
    counts[static_cast<std::size_t>(owner.id)].computed += live_volume(owner, work);
    counts[static_cast<std::size_t>(owner.id)].written += volume(work.extent);
  };
  for (const pass& each : plan.passes) {
    const tile_walker walker = body.walker(plan.waves[0], 0, {});
    for (const index_t tile : ranges::views::iota(index_t{0}, each.tiles()))
      walker.for_each_task(each, tile, count);
  }
  return counts;
}

/// Whether a stage copies all of a tensor in order to change a part of it.
bool copies_to_update(const schedule& plan, const stage& owner) {
  const array_ref& written = (*plan.of)[plan.home_of(owner.outputs[0].value)].memory;
  return std::ranges::any_of(owner.inputs, [&](const port& input) {
    return input.is_updated &&
           (written.data == nullptr || (*plan.of)[input.value].memory != written);
  });
}

/// The bytes of a value that a stage touches if it runs on `indices` of its domain. A value that
/// the stage reads again and again counts whole, unless the stage's padding runs through it.
index_t touched_bytes(const schedule& plan, const stage& owner, const port& through,
                      index_t indices) {
  const value& touched = (*plan.of)[through.value];
  if (indices == 0) return 0;
  index_t elements = 1;
  for (int axis = 0; axis < touched.memory.shape.rank(); ++axis) {
    const bool repeats = touched.from == origin::input && touched.memory.strides[axis] == 0;
    elements *= repeats ? 1 : touched.memory.shape[axis];
  }
  if (through.most_touched > 0 && !copies_to_update(plan, owner))
    elements = std::min(elements, through.most_touched);
  const auto runs_through = [&](const limit& end) {
    return through.map[end.axis == whole_sample ? std::max(end.batch_axis, 0) : end.axis].axis >= 0;
  };
  const bool shrinks = std::ranges::any_of(plan[owner].demands, runs_through) ||
                       std::ranges::any_of(owner.paddings, runs_through);
  const double share =
      shrinks ? static_cast<double>(indices) / static_cast<double>(volume(owner.domain)) : 1;
  return static_cast<index_t>(share * static_cast<double>(elements * touched.element_bytes));
}

index_t bytes_moved(const schedule& plan, const pass& moving,
                    const std::vector<work_done>& counts) {
  std::map<std::pair<value_id, bool>, index_t> bytes;  // For each value, read or written
  for (const stage* each : moving.stages) {
    if (plan[*each].idle) continue;
    const auto note = [&](const port& through, bool writes) {
      const work_done& done = counts[static_cast<std::size_t>(each->id)];
      const value_id home = plan.home_of(through.value);
      if (plan[home].where == place::tile) return;
      index_t& most = bytes[{home, writes}];
      most = std::max(most,
                      touched_bytes(plan, *each, through, writes ? done.written : done.computed));
    };
    for (const port& output : each->outputs) note(output, true);
    for (const port& input : each->inputs) {
      const stage* producer = (*plan.of)[input.value].producer;
      if (producer == nullptr || &plan.pass_of(*producer) != &moving) note(input, false);
    }
  }
  return ranges::accumulate(bytes | ranges::views::values, index_t{0});
}

explanation::stage describe(const schedule& plan, const stage& each, const work_done& done,
                            double seconds) {
  dims tile = each.domain;
  for (const auto& [along, at] : ranges::views::zip(plan.pass_of(each).loops, plan[each].cuts)) {
    tile[at.axis] = std::min(tile[at.axis], along.tile * at.unit);
  }
  return {std::string(each.name),  ranges::to_vector(each.domain),
          ranges::to_vector(tile), done.computed * each.cost.flops,
          each.cost.is_scalar,     seconds,
          std::string(each.label)};
}

void list_buffers(const schedule& plan, const stage& producer, explanation& report) {
  const graph& scheduled = *plan.of;
  for (const port& output : producer.outputs) {
    const value_slot& slot = plan[output.value];
    const bool is_read_later = std::ranges::any_of(
        scheduled[output.value].readers,
        [&](const stage* reader) { return plan[*reader].pass != plan[producer].pass; });
    const bool lent = slot.where == place::borrowed && is_read_later &&
                      scheduled[slot.lender].from == origin::destination &&
                      scheduled[slot.lender].producer->inputs[0].value != output.value;
    if ((slot.where != place::buffer && !lent) || producer.kind == role::check) continue;
    const std::string_view reason = slot.reason.empty() ? "a later pass reads it" : slot.reason;
    report.buffers.push_back({std::string(producer.name),
                              lent ? 0 : scheduled[output.value].bytes(),
                              text(reason, lent ? "; the destination holds it meanwhile" : "")});
  }
}

/// A pass of idle copies is not reported.
bool has_work(const schedule& plan, const pass& each) {
  return std::ranges::any_of(each.stages, [&](const stage* member) { return !plan[*member].idle; });
}

explanation describe(const schedule& plan, const std::vector<work_done>& counts,
                     const std::vector<double>& seconds) {
  explanation report;
  std::map<const stage*, std::size_t> numbers;  // An idle copy has that of what it stands for.
  std::size_t listed = 0;
  for (const pass& each : plan.passes) {
    explanation::pass& described = report.passes.emplace_back();
    described.tiles = each.tiles();
    const index_t threads = plan.waves[static_cast<std::size_t>(each.wave)].threads;
    described.threads = static_cast<int>(std::min(threads, each.tiles()));
    for (const stage* member : each.stages) {
      std::vector<std::size_t> sources;
      for (const port& input : member->inputs) {
        if (const stage* producer = (*plan.of)[input.value].producer)
          sources.push_back(numbers.at(producer));
      }
      numbers[member] = plan[*member].idle ? sources[0] : listed++;
      if (plan[*member].idle) continue;
      const auto id = static_cast<std::size_t>(member->id);
      described.stages.push_back(
          describe(plan, *member, counts[id], seconds.empty() ? 0 : seconds[id]));
      described.stages.back().sources = std::move(sources);
      report.flops += described.stages.back().flops;
      if (member->kind == role::product) report.gemm_flops += described.stages.back().flops;
    }
    if (has_work(plan, each)) {
      report.bytes_moved += bytes_moved(plan, each, counts);
    } else {
      report.passes.pop_back();
    }
  }
  for (const stage* each : plan.of->stages) list_buffers(plan, *each, report);
  report.threads = plan.threads();
  report.scratch_bytes = plan.scratch_bytes;
  report.instruction_set = name_of(plan.of->target);
  return report;
}

}  // namespace

explanation explain(plan_body& body) { return describe(body.plan(), count_work(body), {}); }

explanation profile(plan_body& body) {
  const std::vector<work_done> counts = count_work(body);  // The run may change its lengths.
  return describe(body.plan(), counts, body.run_timed());
}

int pass_of(const plan_body& body, value_id x) {
  const stage* producer = (*body.plan().of)[x].producer;
  if (producer == nullptr) return -1;
  const schedule& plan = body.plan();
  return static_cast<int>(std::count_if(plan.passes.data(), &plan.pass_of(*producer),
                                        [&](const pass& each) { return has_work(plan, each); }));
}

}  // namespace weft::detail
