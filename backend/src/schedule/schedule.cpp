// Takes the steps of the scheduler, and prints what they have decided.
#include "schedule/steps.hpp"

#include <ostream>

namespace weft::detail {

namespace {

// The copies that one round makes may fall into several passes themselves.
constexpr int most_recomputing_rounds = 4;

schedule take_steps(const graph& scheduled, const options& settings) {
  static constexpr std::pair<std::string_view, schedule (*)(schedule, const options&)> steps[] = {
      {"find_early_stages", find_early_stages},
      {"propagate_demands", propagate_demands},
      {"form_passes", form_passes},
      {"delay_unsafe_writes", delay_unsafe_writes},
      {"place_values", place_values},
      {"choose_tiles", choose_tiles},
      {"lay_out_buffers", lay_out_buffers},
      {"form_waves", form_waves},
      {"lay_out_tiles", lay_out_tiles},
      {"find_streams", find_streams}};
  schedule plan(scheduled);
  for (const auto& [name, step] : steps) {
    plan = step(std::move(plan), settings);
    if (after_each_step != nullptr) after_each_step(name, plan);
  }
  return plan;
}

}  // namespace

schedule make_schedule(const graph& scheduled, const options& settings) {
  schedule best = take_steps(scheduled, settings);
  const graph* next = with_recomputing(best, settings);
  for (int round = 0; next != nullptr && round < most_recomputing_rounds; ++round) {
    schedule tried = take_steps(*next, settings);
    next = with_recomputing(tried, settings);
    if (2 * tried.shared_bytes <= best.shared_bytes) best = std::move(tried);
  }
  return best;
}

schedule::schedule(const graph& scheduled)
    : of(&scheduled),
      stages(of->arena()),
      values(of->arena()),
      passes(of->arena()),
      waves(of->arena()) {
  stages.reserve(of->stages.size());
  while (stages.size() < of->stages.size()) stages.emplace_back(of->arena());
  values.reserve(of->values.size());
  for (const value& each : of->values) {
    const place where = each.from == origin::computed ? place::buffer : place::external;
    values.push_back({where, 0, 0, 0, each.memory.strides, {}});
  }
}

index_t tiles_of(const per_axis<loop>& loops) {
  index_t count = 1;
  for (const loop& each : loops) count *= each.tiles();
  return count;
}

double schedule::cycles_of(const pass& each) const {
  double total = 0;
  for (const stage* member : each.stages) total += (*this)[*member].idle ? 0 : member->cycles();
  return total;
}

int schedule::threads() const {
  return waves.empty() ? 1 : std::ranges::max(waves, {}, &wave::threads).threads;
}

value_id schedule::home_of(value_id id) const {
  while ((*this)[id].where == place::borrowed) id = (*this)[id].owner;
  return id;
}

dims schedule::strides_of(const port& through) const {
  const dims& strides = (*this)[home_of(through.value)].strides;
  dims result;
  for (const axis_map& map : through.map)
    result.push_back(map.axis < 0 ? 0 : map.step * strides[map.axis]);
  return result;
}

void schedule::number_passes() {
  int number = 0;
  for (const pass& each : passes) {
    for (const stage* member : each.stages) (*this)[*member].pass = number;
    ++number;
  }
}

std::ostream& operator<<(std::ostream& stream, const schedule& shown) {
  constexpr std::string_view places[] = {"the user's memory", "a buffer", "tiles"};
  for (const pass& each : shown.passes) {
    stream << text("pass of ", each.tiles(), each.tiles() == 1 ? " tile" : " tiles");
    for (const loop& along : each.loops)
      stream << text(", ", along.tile, " of ", along.count,
                     along.is_summed ? " summed steps" : " steps");
    for (const stage* member : each.stages) {
      const stage_slot& slot = shown[*member];
      stream << text("\n  ", member->name, slot.idle ? " (idle)" : "");
      for (const cut& at : slot.cuts) {
        stream << (at.runs == turn::every   ? text(", i", at.axis, " += ", at.unit)
                   : at.runs == turn::first ? ", first"
                                            : ", last");
        if (at.serves_halo) stream << text(" with ", at.before, " before and ", at.after, " after");
      }
      for (const limit& end : slot.demands)
        stream << text(", i", end.axis, " up to %", end.lengths);
      for (const port& output : member->outputs) {
        const value_id home = shown.home_of(output.value);
        stream << text(": %", output.value, " in ",
                       home == output.value ? text(places[static_cast<int>(shown[home].where)])
                                            : text("%", home));
      }
    }
    stream << '\n';
  }
  return stream;
}

}  // namespace weft::detail
