// Describes a program: its passes, its buffers, and the work that today's lengths leave it.
#include "runtime/plan_body.hpp"

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/iota.hpp>

#include <iomanip>
#include <map>
#include <ostream>
#include <sstream>

namespace weft {
namespace detail {
namespace {

/// For each stage, by its id, the indices of its domain that are computed and that are written.
struct work_done {
  index_t computed = 0;
  index_t written = 0;
};

std::vector<work_done> count_work(program& schedule) {
  schedule.run_checks();
  std::vector<work_done> counts(schedule.stages().stages.size());
  const auto count = [&](const stage& owner, const task& work) {
    counts[static_cast<std::size_t>(owner.id)].computed += volume(work.live);
    counts[static_cast<std::size_t>(owner.id)].written += volume(work.extent);
  };
  for (const wave& within : schedule.waves()) {
    for (const pass& each : within.passes) {
      for (const index_t tile : ranges::views::iota(index_t{0}, each.tiles())) {
        schedule.for_each_task(each, tile, schedule.worker_for(within, 0, {}), count);
      }
    }
  }
  return counts;
}

/// The bytes of a value that a stage touches if it runs on `indices` of its domain. A value that
/// the stage reads again and again counts whole, unless the stage's padding runs through it.
index_t touched_bytes(const graph& stages, const stage& owner, const port& through,
                      index_t indices) {
  const value& touched = stages[through.value];
  if (indices == 0) return 0;
  index_t elements = 1;
  for (int axis = 0; axis < touched.memory.shape.rank(); ++axis) {
    const bool repeats = touched.where == place::input && touched.memory.strides[axis] == 0;
    elements *= repeats ? 1 : touched.memory.shape[axis];
  }
  const auto runs_through = [&](const limit& end) {
    return through.map[end.axis == whole_sample ? std::max(end.batch_axis, 0) : end.axis].axis >= 0;
  };
  const bool shrinks = std::ranges::any_of(owner.demands, runs_through) ||
                       std::ranges::any_of(owner.paddings, runs_through);
  const double share =
      shrinks ? static_cast<double>(indices) / static_cast<double>(volume(owner.domain)) : 1;
  return static_cast<index_t>(share * static_cast<double>(elements * touched.element_bytes));
}

index_t bytes_moved(const graph& stages, const pass& moving, const std::vector<work_done>& counts) {
  std::map<value_id, index_t> reads;
  std::map<value_id, index_t> writes;
  for (const stage* each : moving.stages) {
    const work_done& done = counts[static_cast<std::size_t>(each->id)];
    for_each_port(*each, [&](const port& through) {
      const value_id home = stages.home_of(through.value);
      const stage* producer = stages[through.value].producer;
      const bool is_output = &through == &each->output;
      if (stages[home].where == place::tile) return;
      if (!is_output && producer != nullptr && producer->pass == each->pass) return;
      index_t& bytes = (is_output ? writes : reads)[home];
      bytes = std::max(
          bytes, touched_bytes(stages, *each, through, is_output ? done.written : done.computed));
    });
  }
  index_t total = 0;
  for (const auto& [id, bytes] : reads) total += bytes;
  for (const auto& [id, bytes] : writes) total += bytes;
  return total;
}

explanation::stage describe(const stage& each, const pass& within, const work_done& done) {
  dims tile = each.domain;
  for (int k = 0; k < within.loops.rank(); ++k) {
    const auto [axis, unit] = each.cuts[k];
    tile[axis] = std::min(tile[axis], within.loops[k].tile * unit);
  }
  return {std::string(each.name), ranges::to_vector(each.domain), ranges::to_vector(tile),
          done.computed * each.flops_per_index, each.scalar};
}

void list_buffers(const graph& stages, explanation& report) {
  for (const stage* each : stages.stages) {
    const value& result = stages[each->output.value];
    const bool is_read_later = std::ranges::any_of(
        result.readers, [&](const stage* reader) { return reader->pass != each->pass; });
    const bool lent = result.where == place::borrowed && is_read_later &&
                      stages[result.lender].where == place::destination &&
                      stages[result.lender].producer->inputs[0].value != each->output.value;
    if ((result.where != place::buffer && !lent) || each->kind == role::check) continue;
    const std::string_view reason = result.reason.empty() ? "a later pass reads it" : result.reason;
    report.buffers.push_back({std::string(each->name), lent ? 0 : result.bytes(),
                              text(reason, lent ? "; the destination holds it meanwhile" : "")});
  }
}

explanation describe(program& schedule, const std::vector<work_done>& counts,
                     const std::vector<double>& seconds) {
  const graph& stages = schedule.stages();
  explanation report;
  const auto add_pass = [&](const pass& each, index_t threads) {
    explanation::pass& described = report.passes.emplace_back();
    described.tiles = each.tiles();
    described.threads = static_cast<int>(std::min(threads, each.tiles()));
    for (const stage* member : each.stages) {
      if (member->idle) continue;
      const auto id = static_cast<std::size_t>(member->id);
      explanation::stage& entry =
          described.stages.emplace_back(describe(*member, each, counts[id]));
      if (!seconds.empty()) entry.seconds = seconds[id];
      report.flops += entry.flops;
      if (member->kind == role::product) report.gemm_flops += entry.flops;
    }
    report.bytes_moved += bytes_moved(stages, each, counts);
  };
  for (const wave& within : schedule.waves()) {
    for (const pass& each : within.passes) add_pass(each, within.threads);
  }
  report.threads = schedule.threads();
  list_buffers(stages, report);
  report.scratch_bytes = schedule.scratch_bytes();
  report.instruction_set = name_of(stages.target);
  return report;
}

}  // namespace

explanation explain(program& schedule) { return describe(schedule, count_work(schedule), {}); }

explanation profile(program& schedule) {
  const std::vector<work_done> counts = count_work(schedule);  // The run may change its lengths.
  return describe(schedule, counts, schedule.run_timed());
}

bool has_recording(const program& schedule) { return schedule.has_recording(); }

int pass_of(const program& schedule, value_id x) {
  const stage* producer = schedule.stages()[x].producer;
  return producer == nullptr || producer->id < 0 ? -1 : producer->pass;
}

}  // namespace detail

std::ostream& operator<<(std::ostream& stream, const explanation& report) {
  using detail::text;
  const auto counted = [](index_t count, const char* noun) {
    return text(count, " ", noun, count == 1 ? "" : "s");
  };
  std::ostringstream out;  // Leaves the caller's formatting flags alone.
  out.imbue(std::locale::classic());
  out << report.tree << std::left << std::fixed << std::setprecision(1);
  int number = 0;
  for (const explanation::pass& each : report.passes) {
    out << "pass " << ++number << ": one loop over " << counted(each.tiles, "tile") << " on "
        << counted(each.threads, "thread") << '\n';
    for (const explanation::stage& member : each.stages) {
      out << "  " << std::setw(24) << text(member.name, member.scalar ? " (scalar)" : "") << ' '
          << text(member.shape, " in tiles of ", member.tile);
      if (member.seconds > 0) out << ", " << member.seconds * 1e6 << " us";
      out << '\n';
    }
  }
  for (const explanation::buffer& each : report.buffers) {
    out << "whole buffer for " << each.stage << " (" << each.bytes << " bytes): " << each.reason
        << '\n';
  }
  out << report.flops << " flops, " << report.bytes_moved << " bytes moved, "
      << report.scratch_bytes << " bytes of scratch, " << report.instruction_set << ", "
      << counted(report.threads, "thread") << '\n';
  return stream << out.str();
}

}  // namespace weft
