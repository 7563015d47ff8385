// The library's part in calling a routine: unusual options, overlapping destinations, and batches.
#pragma once

#include <weft/backend/routine/nest.hpp>
#include <weft/options.hpp>

namespace weft::detail {

/// `slots` has a word for each leaf. With a batch it runs `chunks` chunks, or only their checks.
using routine_function = void (*)(const word* slots, index_t chunks, bool only_checks);

/// Checks the options, and runs a routine without a batch under them.
void call_routine(const options& settings, routine_function run, const word* slots);

struct routine_destination {
  int number;
  nest_port port;
  dims shape;
};

constexpr routine_destination destination_of(const nest& sink, int number) {
  return {number, sink.port[0], shape_span(sink.extent, static_cast<std::size_t>(sink.rank))};
}

/// Throws if two destinations, whose leaves are at `a` and `b`, share an element.
void check_apart(const routine_destination& first, word a, const routine_destination& second,
                 word b);

/// What the driver of a batch knows of a leaf.
struct batch_slot {
  index_t bytes;  ///< Of each item, or of the whole. Zero for a number.
  bool has_items;
  bool is_destination;
};

struct batch_call {
  routine_function run;
  std::span<const batch_slot> layout;
  const word* slots;
  index_t items;
  index_t chunk;
  index_t work;  ///< Of a chunk, in multiply-adds
  bool has_checks;
};

/// Declines, with nothing written, if a check fails or if a destination overlaps other memory other
/// than item for item. A plan then does the work, or says what is wrong.
bool try_batch(const options& settings, const batch_call& call);

}  // namespace weft::detail
