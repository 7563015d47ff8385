// Adds values and stages to a graph, never the same one twice.
#include "ir/graph.hpp"

#include <cstring>
#include <typeinfo>

namespace weft::detail {
namespace {

// Room for a typical pipeline, so that the lists rarely grow.
constexpr std::size_t typical_count = 16;

per_axis<axis_map> identity_map(const dims& shape) {
  per_axis<axis_map> map(shape.rank(), {});
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) map[axis] = {.axis = axis, .step = 1};
  }
  return map;
}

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

}  // namespace

graph::graph(std::pmr::memory_resource* memory, target_id instructions, purpose intent)
    : arena(memory),
      target(instructions),
      use(intent),
      values(memory),
      stages(memory),
      sinks(memory),
      inputs(memory),
      scalars(memory),
      lowered(memory),
      owners(memory),
      owned_(memory) {
  values.reserve(typical_count);
  stages.reserve(typical_count);
  inputs.reserve(typical_count);
  lowered.reserve(typical_count);
  owners.reserve(typical_count);
  owned_.reserve(typical_count);
}

graph::~graph() {
  for (stage* made : owned_) {
    if (made != nullptr) std::destroy_at(made);
  }
}

operand graph::add(stage& added, dtype type, const dims& shape, index_t element_bytes) {
  if (added.output.map.rank() == 0) added.output.map = identity_map(added.domain);
  if (const stage* twin = find_twin(added, type, shape)) return whole(twin->output.value);
  array_ref memory;
  memory.type = type;
  memory.shape = shape;
  const value_id output = add_value(memory, place::buffer);
  if (element_bytes > 0) (*this)[output].element_bytes = element_bytes;
  connect(added, output);
  return whole(output);
}

void graph::add_writer(stage& added, const array_ref& destination) {
  added.output.map = identity_map(added.domain);
  connect(added, add_value(destination, place::destination));
}

value_id graph::add_value(const array_ref& memory, place where) {
  value& added = *values.emplace_back(allocator().new_object<value>(arena));
  added.memory = memory;
  added.element_bytes = size_of(memory.type);
  added.where = where;
  return value_count() - 1;
}

const stage* graph::find_twin(const stage& added, dtype type, const dims& shape) const {
  const auto& candidates = added.inputs.empty() ? stages : (*this)[added.inputs[0].value].readers;
  for (const stage* other : candidates) {
    const array_ref& result = (*this)[other->output.value].memory;
    if (other->signature == added.signature && typeid(*other) == typeid(added) &&
        other->domain == added.domain && other->output.map == added.output.map &&
        result.type == type && result.shape == shape && other->paddings == added.paddings &&
        std::ranges::equal(other->inputs, added.inputs, &port::same_access) &&
        added.same_settings(*other)) {
      return other;
    }
  }
  return nullptr;
}

void graph::connect(stage& added, value_id output) {
  added.id = static_cast<int>(stages.size());
  stages.push_back(&added);
  added.output.value = output;
  added.output.offset = dims((*this)[output].memory.shape.rank(), 0);
  (*this)[output].producer = &added;
  for (const port& input : added.inputs) {
    auto& readers = (*this)[input.value].readers;
    if (readers.empty() || readers.back() != &added) readers.push_back(&added);
  }
  for_each_port(added, [&](port& through) {
    const value& held = (*this)[through.value];
    through.element_bytes = held.element_bytes;
    added.weight = std::max(added.weight, held.bytes());
    for (int axis = 0; axis < added.domain.rank(); ++axis) {
      if (splits(added.domain, through, held.memory.shape, axis)) {
        through.splitting_axes |= 1U << axis;
      }
    }
    through.splitting_axes &= ~through.opaque_axes;
  });
}

void graph::renumber() {
  int next = 0;
  for (stage* each : stages) each->id = next++;
}

operand graph::whole(value_id id) const {
  const array_ref& memory = (*this)[id].memory;
  return {.value = id,
          .type = memory.type,
          .shape = memory.shape,
          .map = identity_map(memory.shape),
          .offset = dims(memory.shape.rank(), 0)};
}

array_ref graph::memory_of(const operand& x) const {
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

bool graph::is_identity(const stage& owner, const port& through) const {
  const dims& shape = (*this)[through.value].memory.shape;
  return shape == owner.domain && through.map == identity_map(shape) &&
         through.offset == dims(shape.rank(), 0);
}

value_id graph::home_of(value_id id) const {
  while ((*this)[id].where == place::borrowed) id = (*this)[id].lender;
  return id;
}

target_id target_of(const graph& stages) { return stages.target; }

void keep_alive(graph& stages, std::shared_ptr<const void> owner) {
  stages.owners.push_back(std::move(owner));
}

const operand* recall(const graph& stages, const void* identity) {
  const auto found = std::ranges::find(stages.lowered, identity, &graph::lowered_node::identity);
  return found == stages.lowered.end() ? nullptr : found->result;
}

void remember(graph& stages, std::shared_ptr<const void> identity, const operand& kept) {
  stages.lowered.push_back({identity.get(), &kept});
  keep_alive(stages, std::move(identity));  // Or a later node could take its address.
}

std::pmr::polymorphic_allocator<> arena_of(graph& stages) { return stages.allocator(); }

operand add_input(graph& stages, const array_ref& memory) {
  const address_range range = range_of(memory);
  for (const auto& [known, id] : stages.inputs) {
    if (known.begin == range.begin && stages[id].memory == memory) return stages.whole(id);
  }
  const value_id id = stages.add_value(memory, place::input);
  stages.inputs.push_back({range, id});
  return stages.whole(id);
}

operand add_scalar(graph& stages, dtype type, const void* number) {
  const auto size = static_cast<std::size_t>(size_of(type));
  for (const value_id id : stages.scalars) {
    const array_ref& known = stages[id].memory;
    if (known.type == type && std::memcmp(known.data, number, size) == 0) return stages.whole(id);
  }
  void* copy = std::memcpy(stages.arena->allocate(size, size), number, size);
  stages.scalars.push_back(stages.add_value(array_ref(copy, type, {}, {}), place::input));
  return stages.whole(stages.scalars.back());
}

operand settle(graph& stages, const operand& x) {
  if (stages[x.value].where != place::input) return x;
  operand result = add_input(stages, stages.memory_of(x));
  result.constant = x.constant;
  return result;
}

operand add_constant(graph& stages, operand x) {
  stages[x.value].is_constant = x.constant = true;
  return x;
}

void add_sink(graph& stages, const operand& destination, const operand& source) {
  if (stages[destination.value].where != place::input) {
    fail("into", "these strides cannot be reshaped to ", destination.shape,
         " without a copy; reshape the expression instead");
  }
  stages.sinks.push_back({stages.memory_of(destination), source});
}

void add_imagined_sink(graph& stages, const operand& source) {
  stages.sinks.push_back(
      {array_ref(nullptr, source.type, source.shape, dense_strides(source.shape)), source});
}

}  // namespace weft::detail
