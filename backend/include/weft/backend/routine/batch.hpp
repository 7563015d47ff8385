// Turns a routine over a `dynamic` batch into one over a chunk of its items.
#pragma once

#include <weft/backend/routine/nest.hpp>

namespace weft::detail {

/// The extent that a batch is lowered with. It is a prime, and larger than any other extent, so
/// every size and step is plainly so many batches plus a rest.
inline constexpr index_t batch_mark = (index_t{1} << 31) - 1;

// A chunk has as many items as keep it in L1, and as make padding the last one cheap.
inline constexpr index_t most_chunk_items = 32;
inline constexpr index_t most_chunk_bytes = 16 << 10;

/// Declines unless item i of the result comes from item i of each input, and from no other.
constexpr void follow_batch(routine& made, const nest& loops) {
  int batch_axis = -1;
  for (int axis = 0; axis < loops.rank; ++axis) {
    if (loops.extent[axis] < batch_mark / 2) continue;
    decline_unless(loops.extent[axis] == batch_mark && axis < loops.kept && batch_axis < 0);
    batch_axis = axis;
  }
  const auto step_of = [&](int k) { return batch_axis < 0 ? 0 : loops.port[k].step[batch_axis]; };
  routine_value& result = made.value[loops.port[0].value];
  if (result.where == home::stack) result.item_stride = step_of(0);
  decline_unless((result.item_stride != 0) == (result.size >= batch_mark));
  for (int k = 0; k < loops.ports; ++k)
    decline_unless(step_of(k) == made.value[loops.port[k].value].item_stride);
}

constexpr void cut_to_chunk(index_t& number, index_t chunk) {
  const index_t batches = (number + (number < 0 ? -batch_mark : batch_mark) / 2) / batch_mark;
  number += batches * (chunk - batch_mark);
}

constexpr void cut_to_chunk(nest& loops, index_t chunk) {
  cut_to_chunk(loops.stride, chunk);
  for (int axis = 0; axis < loops.rank; ++axis) cut_to_chunk(loops.extent[axis], chunk);
  for (int k = 0; k < loops.ports; ++k) {
    nest_port& port = loops.port[k];
    cut_to_chunk(port.size, chunk);
    cut_to_chunk(port.offset, chunk);
    for (int axis = 0; axis < loops.rank; ++axis) cut_to_chunk(port.step[axis], chunk);
  }
}

constexpr void cut_to_chunks(routine& made) {
  for (int id = 0; id < made.values; ++id) {
    routine_value& each = made.value[id];
    if (each.where != home::leaf || each.size < batch_mark / 2) continue;
    decline_unless(each.size % batch_mark == 0);
    each.item_stride = each.size / batch_mark;
    made.chunk = most_chunk_items;
  }
  if (made.chunk == 0) return;

  for (int k = 0; k < made.steps; ++k) follow_batch(made, made.step[k]);
  for (int k = 0; k < made.sinks; ++k) {
    const nest& sink = made.sink[k];
    follow_batch(made, sink);
    // The last chunk is written to the stack, and its items are copied back whole.
    decline_unless(sink.port[0].size >= batch_mark &&
                   sink.volume(0, sink.rank) == sink.port[0].size);
  }
  index_t item_bytes = 0;
  for (int id = 0; id < made.values; ++id)
    item_bytes += made.value[id].size / batch_mark * size_of(made.value[id].type);
  while (made.chunk > 1 && made.chunk * item_bytes > most_chunk_bytes) made.chunk /= 2;

  for (int id = 0; id < made.values; ++id) cut_to_chunk(made.value[id].size, made.chunk);
  for (int k = 0; k < made.steps; ++k) cut_to_chunk(made.step[k], made.chunk);
  for (int k = 0; k < made.sinks; ++k) cut_to_chunk(made.sink[k], made.chunk);
}

}  // namespace weft::detail
