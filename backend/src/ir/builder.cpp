// Adds values and stages to a graph, never the same one twice.
#include "ir/builder.hpp"

#include <cstring>
#include <ranges>
#include <typeinfo>

namespace weft::detail {
namespace {

// Room for a typical pipeline, so that the lists rarely grow.
constexpr std::size_t typical_count = 16;

bool splits(const dims& domain, const port& through, const dims& shape, int axis) {
  const axis_map& map = through.map[axis];
  if (map.axis < 0 || map.step <= 0) return false;
  if (ceil_div(domain[axis], map.divisor) != ceil_div(shape[map.axis], map.step)) return false;
  index_t lowest = through.offset[map.axis];
  index_t highest = lowest;
  for (int other = 0; other < domain.rank(); ++other) {
    const axis_map& sibling = through.map[other];
    if (other == axis || sibling.axis != map.axis) continue;
    (sibling.step < 0 ? lowest : highest) += (domain[other] - 1) / sibling.divisor * sibling.step;
  }
  return lowest >= 0 && highest < map.step;
}

bool slides(const port& through, int axis) {
  const axis_map& map = through.map[axis];
  return through.halos != nullptr && through.is_opaque(axis) && map.step == 1 &&
         through.offset[map.axis] == 0 &&
         std::ranges::count(through.map, map.axis, &axis_map::axis) == 1;
}

}  // namespace

builder::builder(std::pmr::memory_resource* arena, target_id target, purpose intent)
    : drafts_(intent == purpose::run_once ? arena : &own_drafts_),
      use(intent),
      sinks(drafts_),
      stored(drafts_),
      // An arena keeps every block that a list outgrows, which only a passing graph can afford.
      graph_(arena, intent == purpose::run_once ? arena : std::pmr::new_delete_resource(), target),
      stages_(drafts_),
      shareable_(drafts_),
      inputs_(drafts_),
      scalars_(drafts_),
      lowered_(drafts_) {
  graph_.values.reserve(typical_count);
  graph_.inputs.reserve(typical_count);
  graph_.owners.reserve(typical_count);
  stages_.reserve(typical_count);
}

operand builder::add(stage& added, dtype type, const dims& shape, index_t element_bytes) {
  if (added.outputs.empty()) added.outputs.emplace_back().map = identity_map(added.domain);
  if (const stage* twin = find_twin(added, type, shape)) return whole(twin->outputs[0].value);
  added.outputs[0].value = add_computed(type, shape, element_bytes);
  connect(added);
  shareable_.add(key_of_reads(added.inputs), &added);
  return whole(added.outputs[0].value);
}

const stage* builder::find_twin(const stage& added, dtype type, const dims& shape) const {
  const auto is_twin = [&](const stage* other) {
    if (typeid(*other) != typeid(added)) return false;
    const value& result = graph_[other->outputs[0].value];
    return other->domain == added.domain && other->outputs[0].map == added.outputs[0].map &&
           result.memory.type == type && result.memory.shape == shape &&
           other->paddings == added.paddings &&
           std::ranges::equal(other->inputs, added.inputs, &port::same_access) &&
           added.equals(*other);
  };
  const stage* const* found = shareable_.find(key_of_reads(added.inputs), is_twin);
  return found == nullptr ? nullptr : *found;
}

void builder::connect(stage& added) {
  added.id = static_cast<int>(stages_.size());
  added.label = label;
  stages_.push_back(&added);
  for (port& output : added.outputs) {
    output.offset = dims(graph_[output.value].memory.shape.rank(), 0);
    (*this)[output.value].producer = &added;
  }
  for (const port& input : added.inputs) {
    auto& readers = (*this)[input.value].readers;
    if (readers.empty() || readers.back() != &added) readers.push_back(&added);
  }
  for_each_port(added, [&](port& through) {
    const value& held = graph_[through.value];
    through.element_bytes = held.element_bytes;
    through.slot = graph_.port_count++;
    added.weight = std::max(added.weight, held.bytes());
    for (int axis = 0; axis < added.domain.rank(); ++axis) {
      if (splits(added.domain, through, held.memory.shape, axis))
        through.splitting_axes |= 1U << axis;
      if (slides(through, axis)) through.sliding_axes |= 1U << axis;
    }
    through.splitting_axes &= ~through.opaque_axes;
  });
}

value_id builder::add_value(const array_ref& memory, origin from, index_t element_bytes) {
  graph_.values.push_back({memory, element_bytes > 0 ? element_bytes : size_of(memory.type), from,
                           std::pmr::vector<const stage*>(graph_.arena()),
                           std::pmr::vector<value_id>(graph_.arena())});
  return graph_.value_count() - 1;
}

value_id builder::add_computed(dtype type, const dims& shape, index_t element_bytes) {
  array_ref memory;
  memory.type = type;
  memory.shape = shape;
  return add_value(memory, origin::computed, element_bytes);
}

operand builder::whole(value_id id) const {
  const array_ref& memory = graph_[id].memory;
  return {.value = id,
          .type = memory.type,
          .shape = memory.shape,
          .map = identity_map(memory.shape),
          .offset = dims(memory.shape.rank(), 0)};
}

operand builder::read_by(const stage& owner, const port& through) const {
  return {.value = through.value,
          .type = graph_[through.value].memory.type,
          .shape = owner.domain,
          .map = through.map,
          .offset = through.offset};
}

array_ref builder::memory_of(const operand& x) const {
  const array_ref& source = (*this)[x.value].memory;
  array_ref memory = source;
  memory.shape = x.shape;
  memory.strides = dims(x.rank(), 0);
  if (volume(x.shape) == 0) return memory;
  for (int axis = 0; axis < x.offset.rank(); ++axis) {
    memory.data += x.offset[axis] * source.strides[axis];
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const axis_map& map = x.map[axis];
    if (map.axis >= 0) memory.strides[axis] = map.step * source.strides[map.axis];
  }
  return memory;
}

void builder::postpone(const stage& unread) {
  stage* const moved = std::exchange(stages_[static_cast<std::size_t>(unread.id)], nullptr);
  moved->id = static_cast<int>(stages_.size());
  stages_.push_back(moved);
}

graph builder::finish() && {
  std::erase(stages_, nullptr);
  const auto is_dropped = [](const stage* each) { return each->id < 0; };
  const auto is_needed = [&](const port& output) {
    const value& result = graph_[output.value];
    return result.from == origin::destination || !std::ranges::all_of(result.readers, is_dropped);
  };
  for (stage* each : stages_ | std::views::reverse) {
    if (std::ranges::none_of(each->outputs, is_needed)) each->id = -1;
  }
  if (std::erase_if(stages_, is_dropped) > 0) {
    for (value& each : graph_.values) {
      std::erase_if(each.readers, is_dropped);
      if (each.producer != nullptr && is_dropped(each.producer)) each.producer = nullptr;
    }
  }
  int next = 0;
  for (stage* each : stages_) each->id = next++;
  graph_.stages.assign(stages_.begin(), stages_.end());
  return std::move(graph_);
}

dims likely_strides(const builder& into, const operand& x, const dims& shape) {
  const value& held = into[x.value];
  const dims stored = held.from == origin::input
                          ? held.memory.strides
                          : dense_strides(held.memory.shape, held.element_bytes);
  dims strides;
  for (const axis_map& map : broadcast(x, shape).map)
    strides.push_back(map.axis < 0 ? 0 : map.step * stored[map.axis]);
  return strides;
}

target_id target_of(const builder& into) { return into.so_far().target; }

std::pmr::polymorphic_allocator<> arena_of(builder& into) { return into.so_far().arena(); }

std::pmr::polymorphic_allocator<> drafts_of(builder& into) { return into.drafts_; }

void keep_alive(builder& into, const std::shared_ptr<const void>& owner) {
  into.graph_.owners.push_back(owner);
}

std::string_view& label_of(builder& into) { return into.label; }

std::shared_ptr<void>& tape_slot(builder& into) { return into.tape; }

const operand* recall(const builder& into, const void* identity) {
  const operand* const* found = into.lowered_.find(key_of(identity), [](auto) { return true; });
  return found == nullptr ? nullptr : *found;
}

void remember(builder& into, const std::shared_ptr<const void>& identity, const operand& kept) {
  into.lowered_.add(key_of(identity.get()), &kept);
  keep_alive(into, identity);  // Or a later node could take its address.
}

operand add_input(builder& into, const array_ref& memory) {
  const auto is_same = [&](value_id id) { return into[id].memory == memory; };
  if (const value_id* known = into.inputs_.find(key_of(memory.data), is_same))
    return into.whole(*known);
  const value_id id = into.graph_.inputs.emplace_back(into.add_value(memory, origin::input));
  into.inputs_.add(key_of(memory.data), id);
  return into.whole(id);
}

operand add_scalar(builder& into, dtype type, const void* number) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, number, static_cast<std::size_t>(size_of(type)));
  const auto is_same = [&](value_id id) { return into[id].memory.type == type; };
  if (const value_id* known = into.scalars_.find(bits, is_same)) return into.whole(*known);
  const array_ref memory(arena_of(into).new_object<std::uint64_t>(bits), type, {}, {});
  const value_id id = into.add_value(memory, origin::input);
  into.scalars_.add(bits, id);
  return into.whole(id);
}

operand zeros_of(builder& into, dtype type, shape_span shape) {
  constexpr double zero = 0;  // Its bits are a zero of any type.
  return broadcast(add_scalar(into, type, &zero), shape);
}

operand settle(builder& into, const operand& x) {
  const auto is_spread = [](const axis_map& map) { return map.divisor > 1; };
  if (into[x.value].from != origin::input || std::ranges::any_of(x.map, is_spread)) return x;
  operand result = add_input(into, into.memory_of(x));
  result.constant = x.constant;
  return result;
}

operand add_constant(builder& into, operand x) {
  // A stack of its own, since a chain of stages may be longer than the thread's allows.
  std::pmr::vector<value_id> promised({x.value}, drafts_of(into));
  while (!promised.empty()) {
    value& next = into[promised.back()];
    promised.pop_back();
    if (std::exchange(next.is_constant, true) || next.producer == nullptr) continue;
    for (const port& input : next.producer->inputs) promised.push_back(input.value);
  }
  x.constant = true;
  return x;
}

}  // namespace weft::detail
