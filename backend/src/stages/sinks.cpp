// Checks the destinations, and gives each a stage that copies its result there. The scheduler
// usually makes that copy needless.
#include "stages/sinks.hpp"

#include "stages/copy.hpp"
#include "stages/update.hpp"
#include "support/overlap.hpp"

#include <ranges>

namespace weft::detail {
namespace {

/// An input, or with a negative number the destination of sink `~number`.
struct region {
  address_range range;
  int number;
};

/// Sweeps up the addresses, and returns each sink's number with each input that it overwrites.
/// Throws if destinations overlap.
std::pmr::vector<std::pair<int, value_id>> find_overlaps(builder& into) {
  const auto arena = drafts_of(into);
  const auto memory_of = [&](int number) -> const array_ref& {
    return number < 0 ? into.sinks.begin()[~number].destination : into[number].memory;
  };
  std::pmr::vector<region> all(arena), open_inputs(arena), open_destinations(arena);
  all.reserve(into.sinks.size() + into.so_far().inputs.size());
  for (int sink = 0; sink < std::ssize(into.sinks); ++sink) {
    const array_ref& destination = memory_of(~sink);
    if (destination.data != nullptr && overlaps_itself(destination))
      fail("into", "destination ", sink, ", of shape ", destination.shape, ", overlaps itself");
    all.push_back({range_of(destination), ~sink});
  }
  for (const value_id id : into.so_far().inputs) all.push_back({range_of(into[id].memory), id});
  std::ranges::sort(all, {}, [](const region& each) { return each.range.begin; });

  std::pmr::vector<std::pair<int, value_id>> found(arena);
  for (const region& next : all) {
    const auto compare_with = [&](std::pmr::vector<region>& open) {
      std::erase_if(open, [&](const region& each) { return each.range.end <= next.range.begin; });
      for (const region& other : open) {
        const auto [low, high] = std::minmax(next.number, other.number);
        if (!overlap(memory_of(low), memory_of(high))) continue;
        if (high < 0) {
          const bool is_moving = into.sinks.begin()[~low].slice != nullptr ||
                                 into.sinks.begin()[~high].slice != nullptr;
          fail("into", "destinations ", ~high, " and ", ~low, " overlap",
               is_moving ? "; a slice_at may fall anywhere on its axis" : "");
        }
        found.emplace_back(~low, high);
      }
    };
    compare_with(open_destinations);
    if (next.number < 0) compare_with(open_inputs);
    (next.number < 0 ? open_destinations : open_inputs).push_back(next);
  }
  return found;
}

/// A result is often spelled in terms of those before it, as new weights are in new moments, and so
/// reads what they overwrite. Computing the last first lets each go straight to its destination.
void reverse_results(builder& into) {
  const auto is_unread = [&](const port& output) { return into[output.value].readers.empty(); };
  for (const builder::sink& each : into.sinks | std::views::reverse) {
    const stage* producer = into[each.source.value].producer;
    if (producer != nullptr && std::ranges::all_of(producer->outputs, is_unread))
      into.postpone(*producer);
  }
}

/// What `x` is a reshape of, if that is computed.
std::optional<operand> before_reshape(const builder& into, const operand& x) {
  const stage* const producer = into[x.value].producer;
  if (producer == nullptr) return std::nullopt;
  const dims& shape = into[x.value].memory.shape;
  if (volume(shape) != volume(x.shape) || x.offset != dims(shape.rank(), 0)) return std::nullopt;
  const dims stored = dense_strides(shape), seen = dense_strides(x.shape);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const axis_map& map = x.map[axis];
    if (x.shape[axis] > 1 && (map.axis < 0 || map.step * stored[map.axis] != seen[axis]))
      return std::nullopt;
  }
  if (shape != x.shape) return into.whole(x.value);
  if (producer->kind == role::copy && producer->domain != shape)
    return into.read_by(*producer, producer->inputs[0]);
  return std::nullopt;
}

void check_is_memory(const builder& into, const operand& destination) {
  if (into[destination.value].from != origin::input) {
    fail("into", "these strides cannot be reshaped to ", destination.shape,
         " without a copy; reshape the expression instead");
  }
}

}  // namespace

void add_sink(builder& into, const operand& destination, const operand& source) {
  check_is_memory(into, destination);
  // Reshaping the destination instead lets the stage before write straight into it.
  if (const std::optional<operand> inner = before_reshape(into, source);
      inner && volume(source.shape) > 1) {
    const operand place = add_reshape(into, destination, inner->shape);
    if (into[place.value].from == origin::input) return add_sink(into, place, *inner);
  }
  into[source.value].is_result = true;
  into.sinks.push_back({into.memory_of(destination), source});
}

void add_sink_at(builder& into, const operand& destination, int axis, const operand& position,
                 const operand& source) {
  check_is_memory(into, destination);
  const auto* slice = drafts_of(into).new_object<placed_values>(
      place_in(into, "slice_at", destination, axis, position, source));
  into.sinks.push_back({into.memory_of(destination), slice->values, slice});
}

void add_sink_stages(builder& into) {
  const auto overlaps = find_overlaps(into);
  std::pmr::vector<bool> is_written(into.so_far().values.size(), false, drafts_of(into));
  for (const auto& [sink, input] : overlaps) {
    is_written.begin()[input] = true;
    if (into.use != purpose::run_often || !into[input].is_constant) continue;
    fail("prepare", "a destination overlaps a constant of shape ", into[input].memory.shape,
         ", which later runs would not read again; remove constant()");
  }
  reverse_results(into);
  // A sink may be delayed to the very end, so what it reads must not be a destination.
  for (auto& [destination, source, slice] : into.sinks) {
    if (is_written.begin()[source.value])
      source = into.add(make_copy(into, "copy", source, source.type), source.type, source.shape);
  }
  std::pmr::vector<value_id> destinations(drafts_of(into));
  for (const auto& [destination, source, slice] : into.sinks) {
    stage& sink = slice != nullptr ? make_update(into, "into", destination.shape, *slice)
                                   : make_copy(into, "into", source, destination.type);
    if (sink.outputs.empty()) sink.outputs.emplace_back().map = identity_map(sink.domain);
    sink.outputs[0].value =
        destinations.emplace_back(into.add_value(destination, origin::destination));
    into.connect(sink);
  }
  for (const auto& [sink, input] : overlaps)
    into[destinations.begin()[sink]].overlapped.push_back(input);
}

}  // namespace weft::detail
