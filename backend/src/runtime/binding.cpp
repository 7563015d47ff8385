// Allocates a plan's scratch, and points every port at its memory.
#include "runtime/binding.hpp"

#include "schedule/steps.hpp"

#include <cstring>

namespace weft::detail {
namespace {

// Scratch up to this size comes from the graph's own arena.
constexpr index_t most_arena_scratch = 64 << 10;

index_t threads_bytes_of_checks(const schedule& plan) {
  index_t bytes = 0;
  for (const wave& each : plan.waves) {
    if (plan.is_early(plan.passes[each.first_pass]))
      bytes = std::max(bytes, each.threads * each.thread_bytes);
  }
  return bytes;
}

}  // namespace

binding::binding(const schedule& plan, bool only_checks)
    : plan_(plan),
      externals_(plan.of->arena()),
      ports_(static_cast<std::size_t>(plan.of->port_count), plan.of->arena()) {
  const index_t shared_bytes = only_checks ? plan.early_bytes : plan.shared_bytes;
  const index_t bytes =
      only_checks ? shared_bytes + threads_bytes_of_checks(plan) : plan.scratch_bytes;
  if (bytes > most_arena_scratch || poison_scratch) {
    heap_scratch_ = allocate(bytes);
    scratch_ = static_cast<std::byte*>(heap_scratch_.get());
  } else {
    scratch_ = static_cast<std::byte*>(
        plan.of->arena()->allocate(static_cast<std::size_t>(bytes) + 1, 64));
  }
  if (poison_scratch) std::memset(scratch_, 0xFF, static_cast<std::size_t>(bytes));
  threads_scratch_ = scratch_ + shared_bytes;

  externals_.reserve(plan.of->values.size());
  for (const value& each : plan.of->values) {
    externals_.push_back({static_cast<value_id>(externals_.size()), each.memory.data});
  }
  bind_ports();
}

void binding::bind_ports() {
  for (const stage* each : plan_.of->stages) {
    for_each_port(*each, [&](const port& through) {
      const value_id home = plan_.home_of(through.value);
      const value_slot& slot = plan_[home];
      index_t start = slot.offset;
      for (int axis = 0; axis < through.offset.rank(); ++axis)
        start += through.offset[axis] * slot.strides[axis];
      std::byte* const base =
          slot.where == place::buffer ? scratch_ : externals_[static_cast<std::size_t>(home)].data;
      ports_[static_cast<std::size_t>(through.slot)] = {base == nullptr ? nullptr : base + start,
                                                        start, plan_.strides_of(through),
                                                        slot.strides[0]};
    });
  }
}

array_ref binding::memory_of(const external& each, index_t distance) const {
  array_ref memory = (*plan_.of)[each.id].memory;
  memory.data = each.data + (each.moves ? distance : 0);
  return memory;
}

void binding::rebind(const array_ref& old, const replacement& other) {
  if (old.shape != other.memory.shape) {
    fail("rebind", "the plan uses shape ", old.shape, ", but the replacement has ",
         other.memory.shape);
  }
  if (volume(old.shape) == 0) return;
  if (old.strides != other.memory.strides) {
    fail("rebind", "the plan uses byte strides ", old.strides, ", but the replacement has ",
         other.memory.strides);
  }
  for (external& each : externals_) {
    const value& held = (*plan_.of)[each.id];
    const bool is_used =
        held.from == origin::destination || !held.readers.empty() || held.is_constant;
    each.moves = is_used && overlap(memory_of(each, 0), old);
    if (!each.moves) continue;
    if (held.is_constant) fail("rebind", "the tensor is constant in this plan; prepare another");
    if (held.from == origin::destination && !other.is_writable) {
      fail("rebind", "the plan writes the tensor, but the replacement is const");
    }
    if (!is_part_of(memory_of(each, 0), old)) {
      fail("rebind", "the plan uses the tensor as part of a larger one, of shape ",
           held.memory.shape, "; rebind that");
    }
  }
  if (std::ranges::none_of(externals_, &external::moves)) {
    fail("rebind", "the plan does not use this tensor of shape ", old.shape);
  }
  const auto distance = static_cast<index_t>(reinterpret_cast<std::uintptr_t>(other.memory.data) -
                                             reinterpret_cast<std::uintptr_t>(old.data));
  for (const external& each : externals_) {
    if (each.moves) check_overlap(each, distance);
  }
  for (external& each : externals_) {
    if (each.moves) each = {each.id, each.data + distance, other.owner};
  }
  bind_ports();
}

void binding::move_memory(std::span<const address_range> from, std::span<const address_range> to) {
  for (external& each : externals_) {
    const auto address = reinterpret_cast<std::uintptr_t>(each.data);
    for (std::size_t k = 0; k < from.size(); ++k) {
      if (!from[k].meets({address, address + 1})) continue;
      each.data = reinterpret_cast<std::byte*>(address - from[k].begin + to[k].begin);
      break;
    }
  }
  bind_ports();
}

/// Values that move together keep their overlaps, so only those with the others are new.
void binding::check_overlap(const external& moved, index_t distance) const {
  const graph& scheduled = *plan_.of;
  const array_ref memory = memory_of(moved, distance);
  for (const external& still : externals_) {
    const bool writes = scheduled[moved.id].from == origin::destination;
    const value_id destination = writes ? moved.id : still.id;
    const value_id other = writes ? still.id : moved.id;
    if (still.moves || scheduled[destination].from != origin::destination ||
        !overlap(memory, memory_of(still, 0)))
      continue;
    if (scheduled[other].from == origin::destination)
      fail("rebind", "two destinations would overlap");
    if (scheduled[other].is_constant) fail("rebind", "a destination would overlap a constant");
    if (!tolerates_overlap(plan_, other, destination, memory == memory_of(still, 0))) {
      fail("rebind",
           "a destination would overlap an input in a way that needs another schedule; prepare "
           "again");
    }
  }
}

}  // namespace weft::detail
