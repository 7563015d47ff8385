// Calls routines: under unusual options, and chunk by chunk over a batch.
#include "runtime/plan_body.hpp"
#include "support/overlap.hpp"
#include "support/team.hpp"

#include <weft/backend/routine/batch.hpp>
#include <weft/backend/routine/call.hpp>

#include <cmath>
#include <cstring>

namespace weft::detail {
namespace {

// Of a routine on vectors of 16 floats. Memory often sets a slower pace, and then threads gain
// more.
constexpr double multiply_adds_per_cycle = 8;

using slot_words = std::array<word, most_routine_values>;  // A value has at most one slot.

array_ref memory_of(const routine_destination& to, word leaf) {
  const nest_port& port = to.port;
  return {reinterpret_cast<const std::byte*>(leaf) + port.offset * size_of(port.type),
          port.type,
          to.shape,
          {port.step, static_cast<std::size_t>(to.shape.rank())}};
}

address_range range_of(const batch_call& call, std::size_t slot) {
  const batch_slot& leaf = call.layout[slot];
  return {call.slots[slot],
          call.slots[slot] + static_cast<word>(leaf.bytes * (leaf.has_items ? call.items : 1))};
}

bool coincide(const batch_call& call, std::size_t a, std::size_t b) {
  return call.slots[a] == call.slots[b] && call.layout[a].bytes == call.layout[b].bytes &&
         call.layout[a].has_items && call.layout[b].has_items;
}

bool items_are_apart(const batch_call& call) {
  for (std::size_t to = 0; to < call.layout.size(); ++to) {
    if (!call.layout[to].is_destination) continue;
    for (std::size_t other = 0; other < call.layout.size(); ++other) {
      const batch_slot& leaf = call.layout[other];
      if (other == to || leaf.bytes == 0 || !range_of(call, to).meets(range_of(call, other)))
        continue;
      if (leaf.is_destination || !coincide(call, to, other)) return false;
    }
  }
  return true;
}

void aim_at(const batch_call& call, index_t item, slot_words& words) {
  for (std::size_t slot = 0; slot < call.layout.size(); ++slot) {
    const batch_slot& leaf = call.layout[slot];
    words[slot] = call.slots[slot] + static_cast<word>(leaf.has_items ? item * leaf.bytes : 0);
  }
}

void run_chunks(const batch_call& call, index_t first, index_t count, bool only_checks) {
  slot_words words;
  aim_at(call, first * call.chunk, words);
  call.run(words.data(), count, only_checks);
}

/// Runs the items after the last whole chunk on a copy, which repeats them to fill a chunk.
[[gnu::noinline]] void run_rest(const batch_call& call, bool only_checks) {
  const index_t rest = call.items % call.chunk;
  slot_words given, words;
  aim_at(call, call.items - rest, given);
  // Each copy is aligned for any element, with a gap of less than eight bytes.
  alignas(64) std::byte copies[most_chunk_bytes + 8 * most_routine_values];
  std::byte* next = copies;
  for (std::size_t slot = 0; slot < call.layout.size(); ++slot) {
    const batch_slot& leaf = call.layout[slot];
    std::size_t same = 0;
    while (same < slot && !coincide(call, same, slot)) ++same;
    words[slot] = !leaf.has_items ? given[slot]
                  : same < slot   ? words[same]
                                  : reinterpret_cast<word>(next);
    if (!leaf.has_items) continue;
    if (same == slot) next += round_up(call.chunk * leaf.bytes, 8);
    if (leaf.is_destination || (same < slot && !call.layout[same].is_destination)) continue;
    for (index_t item = 0; item < call.chunk; item += rest) {
      std::memcpy(reinterpret_cast<std::byte*>(words[slot]) + item * leaf.bytes,
                  reinterpret_cast<const void*>(given[slot]),
                  static_cast<std::size_t>(std::min(rest, call.chunk - item) * leaf.bytes));
    }
  }
  call.run(words.data(), 1, only_checks);
  for (std::size_t slot = 0; slot < call.layout.size() && !only_checks; ++slot) {
    if (!call.layout[slot].is_destination) continue;
    std::memcpy(reinterpret_cast<void*>(given[slot]), reinterpret_cast<const void*>(words[slot]),
                static_cast<std::size_t>(rest * call.layout[slot].bytes));
  }
}

void run_whole_chunks(const options& settings, const batch_call& call, bool only_checks) {
  const index_t chunks = call.items / call.chunk;
  const auto per_task = static_cast<index_t>(
      std::ceil(cycles_worth_a_thread * multiply_adds_per_cycle / static_cast<double>(call.work)));
  if (settings.threads != 1 && chunks >= 2 * per_task) {
    const thread_pool pool = thread_pool::current();
    const auto threads =
        static_cast<int>(std::min<index_t>(pool.threads(settings.threads), chunks / per_task));
    if (threads > 1) {
      // Long runs keep a thread's reads in order, and several for each even out their pace.
      const index_t run = std::max(per_task, chunks / (8 * index_t{threads}));
      std::atomic<index_t> next = 0;
      return run_as_team(
          pool, threads, settings.flush_denormals, [&](int, const std::atomic<bool>& failed) {
            for (index_t first = 0; !failed && (first = next.fetch_add(run)) < chunks;)
              run_chunks(call, first, std::min(run, chunks - first), only_checks);
          });
    }
  }
  const flushing_scope scope(settings.flush_denormals);
  run_chunks(call, 0, chunks, only_checks);
}

void run_batch(const options& settings, const batch_call& call, bool only_checks) {
  run_whole_chunks(settings, call, only_checks);
  const flushing_scope scope(settings.flush_denormals);
  if (call.items % call.chunk != 0) run_rest(call, only_checks);
}

}  // namespace

void call_routine(const options& settings, routine_function run, const word* slots) {
  check_options(settings);
  const flushing_scope scope(settings.flush_denormals);
  run(slots, 1, false);
}

void check_apart(const routine_destination& first, word a, const routine_destination& second,
                 word b) {
  if (overlap(memory_of(first, a), memory_of(second, b)))
    fail("into", "destinations ", first.number, " and ", second.number, " overlap");
}

bool try_batch(const options& settings, const batch_call& call) {
  check_options(settings);
  if (!items_are_apart(call)) return false;
  try {
    if (call.has_checks) run_batch(settings, call, true);
  } catch (const error&) {
    return false;  // The error has the position within a chunk. A plan will find the true one.
  }
  run_batch(settings, call, false);
  return true;
}

}  // namespace weft::detail
