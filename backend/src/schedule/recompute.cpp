// Trades a large buffer for work: each pass that would read it computes its own tiles of it.
#include "ir/builder.hpp"
#include "ir/task.hpp"
#include "schedule/steps.hpp"

#include <map>
#include <set>

namespace weft::detail {
namespace {

// A smaller buffer is cheaper to keep than to compute again.
constexpr index_t least_recomputed_bytes = 32 << 20;
constexpr index_t least_recomputed_tiles = 64;  // Where the options say what a tile is

// What a value is computed again from must be over this many times smaller than it. Otherwise that
// grows with the work as well, as an MLP's input does with its hidden layer.
constexpr index_t least_shrinking = 4;

constexpr std::size_t most_recomputed_stages = 32;

/// A stage of another graph, with other values behind its ports.
class repeated_stage final : public stage {
 public:
  repeated_stage(std::pmr::memory_resource* arena, const stage& original)
      : stage(arena, original.name, original.domain), original_(original) {
    stage::operator=(original);
  }

  void run(const task& work) const override { original_.run(as_original(work)); }
  void pack(const task& work) const override { original_.pack(as_original(work)); }

 private:
  /// A stage's slots are consecutive.
  task as_original(task work) const {
    work.slot_shift += outputs[0].slot - original_.outputs[0].slot;
    return work;
  }

  const stage& original_;
};

/// Whether a value is worth computing again for one of so many bytes, rather than reading.
bool goes_with(const value& held, index_t bytes) {
  return held.producer != nullptr && held.producer->kind != role::check &&
         held.bytes() * least_shrinking >= bytes;
}

bool is_worth_recomputing(const schedule& plan, value_id id, index_t least_bytes) {
  const graph& scheduled = *plan.of;
  const index_t bytes = scheduled[id].bytes();
  if (scheduled[id].producer == nullptr || plan[*scheduled[id].producer].early ||
      plan[plan.home_of(id)].where != place::buffer || bytes < least_bytes)
    return false;
  std::set<value_id> seen{id};
  std::vector<value_id> repeated{id};
  index_t read_bytes = 0;
  for (std::size_t next = 0; next < repeated.size(); ++next) {
    if (next == most_recomputed_stages) return false;
    for (const port& input : scheduled[repeated[next]].producer->inputs) {
      if (!seen.insert(input.value).second) continue;
      if (goes_with(scheduled[input.value], bytes)) {
        repeated.push_back(input.value);
      } else {
        read_bytes += scheduled[input.value].bytes();
      }
    }
  }
  return read_bytes * least_shrinking < bytes;
}

/// Builds the graph again, with the same numbers for the values that it had.
class rewriter {
 public:
  explicit rewriter(const schedule& plan)
      : plan_(plan), old_(*plan.of), into_(old_.arena(), old_.target, purpose::run_once) {
    for (const value& each : old_.values) {
      value& copy = into_[into_.add_value(each.memory, each.from, each.element_bytes)];
      copy.overlapped = each.overlapped;
      copy.is_result = each.is_result;
      copy.is_constant = each.is_constant;
    }
  }

  graph with_copies_of(const std::set<value_id>& chosen) && {
    for (const stage* each : old_.stages) {
      stage& same = into_.make<repeated_stage>(*each);
      const int pass = plan_[*each].pass;
      for (port& input : same.inputs) {
        const value& read = old_[input.value];
        if (chosen.contains(input.value) && plan_[*read.producer].pass != pass)
          input.value = copy_for(pass, input.value, read.bytes());
      }
      connect(same);
    }
    graph result = std::move(into_).finish();
    result.inputs = old_.inputs;
    return result;
  }

 private:
  void connect(stage& added) {
    into_.label = added.label;
    into_.connect(added);
  }

  value_id copy_for(int pass, value_id id, index_t bytes) {
    if (const auto known = copies_.find({pass, id}); known != copies_.end()) return known->second;
    stage& again = into_.make<repeated_stage>(*old_[id].producer);
    for (port& input : again.inputs) {
      if (goes_with(old_[input.value], bytes)) input.value = copy_for(pass, input.value, bytes);
    }
    for (port& output : again.outputs) {
      const value& held = old_[output.value];
      const value_id copy =
          into_.add_computed(held.memory.type, held.memory.shape, held.element_bytes);
      copies_[{pass, std::exchange(output.value, copy)}] = copy;
    }
    connect(again);
    return copies_.at({pass, id});
  }

  const schedule& plan_;
  const graph& old_;
  builder into_;
  std::map<std::pair<int, value_id>, value_id> copies_;  ///< By pass and original
};

}  // namespace

const graph* with_recomputing(const schedule& plan, const options& settings) {
  const index_t least_bytes = settings.tile_bytes > 0 ? least_recomputed_tiles * settings.tile_bytes
                                                      : least_recomputed_bytes;
  if (!settings.fuse || plan.shared_bytes < least_bytes) return nullptr;
  std::set<value_id> chosen;
  for (value_id id = 0; id < plan.of->value_count(); ++id) {
    if (is_worth_recomputing(plan, id, least_bytes)) chosen.insert(id);
  }
  if (chosen.empty()) return nullptr;
  // It owns nothing outside the arena, so it need never be destroyed.
  return std::pmr::polymorphic_allocator<>(plan.of->arena())
      .new_object<graph>(rewriter(plan).with_copies_of(chosen));
}

}  // namespace weft::detail
