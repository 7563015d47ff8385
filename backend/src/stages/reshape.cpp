// Merges axes for a reshape: as a view when the strides allow, and otherwise by a copy that fuses
// like any stage.
#include "stages/copy.hpp"

#include <weft/backend/abi/reshape.hpp>

namespace weft::detail {
namespace {

/// An input as a view of plain memory, on which every axis is a multiple of every other.
per_axis<axis_map> byte_maps(const array_ref& memory) {
  per_axis<axis_map> map;
  for (const index_t stride : memory.strides) map.push_back({.axis = 0, .step = stride});
  return map;
}

operand merge(builder& into, operand x, const runs& matched) {
  const bool is_input = into[x.value].from == origin::input;
  array_ref memory = is_input ? into.memory_of(x) : array_ref{};
  const auto merged = merged_as_view(x.shape, matched, is_input ? byte_maps(memory) : x.map);
  if (!merged) {
    per_axis<axis_map> runs;
    while (runs.rank() < matched.extents.rank()) runs.push_back({.axis = runs.rank(), .step = 1});
    stage& copy = make_copy(into, "reshape", x, x.type);
    copy.outputs.emplace_back().map = split(x.shape, matched.of_old, runs);
    return into.add(copy, x.type, matched.extents, into[x.value].element_bytes);
  }
  if (!is_input) {
    x.shape = matched.extents;
    x.map = *merged;
    return x;
  }
  memory.shape = matched.extents;
  memory.strides = {};
  for (const axis_map& run : *merged) memory.strides.push_back(run.step);
  operand result = add_input(into, memory);
  result.constant = x.constant;
  return result;
}

}  // namespace

operand add_reshape(builder& into, const operand& x, shape_span shape) {
  return reshaped(x, shape,
                  [&](const operand& y, const runs& matched) { return merge(into, y, matched); });
}

}  // namespace weft::detail
