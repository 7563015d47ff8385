// Schedules a graph, and runs its passes on the calling thread or through the executor.
#include "run/program.hpp"

#include "system/float_mode.hpp"
#include "system/machine.hpp"
#include "system/threads.hpp"

#include <chrono>
#include <cstring>
#include <exception>

namespace weft::detail {
namespace {

// Scratch up to this size comes from the program's own arena.
constexpr index_t most_arena_scratch = 64 << 10;

// With this much of the stack, a small evaluation never reaches the heap.
constexpr std::size_t stack_bytes = 96 << 10;

const options& checked(const options& settings) {
  if (settings.threads < 0) fail("options", "threads is ", settings.threads, "; use 0 or more");
  if (settings.tile_bytes < 0) {
    fail("options", "tile_bytes is ", settings.tile_bytes, "; use 0 or more");
  }
  return settings;
}

constexpr auto run_task = [](const stage& owner, const task& work) { owner.run(work); };

std::atomic<bool> poisoned = false;

}  // namespace

program::program(const options& settings, purpose use, graph_source source,
                 std::span<std::byte> initial)
    : arena_(initial.data(), initial.size()),
      stages_(&arena_, choose_target(checked(settings).instruction_set), use),
      passes_(&arena_),
      flush_denormals_(settings.flush_denormals) {
  source(stages_);
  add_writers(stages_);
  find_needed_stages(stages_);
  if (settings.fuse) propagate_demands(stages_);
  passes_ = form_passes(stages_, settings);
  delay_unsafe_writes(stages_, passes_);
  place_values(stages_, passes_, settings.fuse);

  int threads = 1;
  if (settings.threads != 1 &&
      std::ranges::any_of(passes_, [](const pass& each) { return each.loops.rank() > 0; })) {
    executor_ = current_executor();
    if (executor_) threads = settings.threads > 0 ? settings.threads : available_cpus();
  }
  int busiest = 1;
  for (pass& each : passes_) {
    choose_tiles(stages_, each, settings, threads);
    busiest = std::max(busiest, each.threads);
  }
  if (busiest > 1) shares_ = std::make_unique<share[]>(static_cast<std::size_t>(busiest));

  layout_ = lay_out_scratch(stages_, passes_);
  if (layout_.total_bytes > most_arena_scratch || poisoned) {
    large_scratch_ = allocate(layout_.total_bytes);
    scratch_ = static_cast<std::byte*>(large_scratch_.get());
  } else {
    scratch_ = static_cast<std::byte*>(
        arena_.allocate(static_cast<std::size_t>(layout_.total_bytes) + 1, 64));
  }
  if (poisoned) std::memset(scratch_, 0xFF, static_cast<std::size_t>(layout_.total_bytes));
  bind_ports(stages_, scratch_);
  for (pass& each : passes_) find_streams(stages_, each);

  for (const pass& each : passes_) {
    for (stage* member : each.stages) {
      const bool will_run = use != purpose::explain || member->early;
      if (member->packed_bytes == 0 || !will_run || volume(member->domain) == 0) continue;
      member->pack(scratch_ + member->packed_offset,
                   thread_scratch(each, 0) + each.workspace_offset);
    }
  }
}

std::byte* program::thread_scratch(const pass& running, int thread) const {
  return scratch_ + layout_.shared_bytes + thread * running.thread_bytes;
}

template <class Visit>
void program::run_pass(const pass& running, const Visit& visit) {
  const float_mode mode = current_float_mode() | (flush_denormals_ ? flush_denormals_bits : 0);
  const auto work_as = [&](int thread, const auto& take_tiles) {
    const float_mode_scope scope(mode);
    std::byte* scratch = thread_scratch(running, thread);
    for (const stage* each : running.stages) {
      if (each->memo_bytes > 0)
        std::memset(scratch + each->memo_offset, 0, stage::memo_header_bytes);
    }
    take_tiles([&](index_t tile) { for_each_task(running, tile, thread, visit); });
  };
  const index_t tiles = running.tiles();
  if (running.threads == 1) {
    return work_as(0, [&](const auto& run_tile) {
      for (index_t tile = 0; tile < tiles; ++tile) run_tile(tile);
    });
  }

  const std::span<share> shares(shares_.get(), static_cast<std::size_t>(running.threads));
  index_t dealt = 0;
  for (share& each : shares) {
    each.next.store(tiles * dealt / running.threads, std::memory_order_relaxed);
    each.end = tiles * ++dealt / running.threads;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto worker = [&](int thread) noexcept {
    try {
      work_as(thread, [&](const auto& run_tile) {
        for (std::size_t turn = 0; turn < shares.size(); ++turn) {
          share& from = shares[(static_cast<std::size_t>(thread) + turn) % shares.size()];
          while (!failed.load(std::memory_order_relaxed)) {
            const index_t tile = from.next.fetch_add(1, std::memory_order_relaxed);
            if (tile >= from.end) break;
            run_tile(tile);
          }
        }
      });
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  (*executor_)(running.threads, std::cref(worker));
  if (failure) std::rethrow_exception(failure);
}

void program::run() {
  for (const pass& each : passes_) run_pass(each, run_task);
}

void program::run_checks() {
  for (const pass& each : passes_) {
    if (std::ranges::any_of(each.stages, &stage::early)) run_pass(each, run_task);
  }
}

std::vector<double> program::run_timed() {
  using clock = std::chrono::steady_clock;
  std::vector<std::atomic<clock::rep>> ticks(stages_.stages.size());
  for (const pass& each : passes_) {
    run_pass(each, [&](const stage& owner, const task& work) {
      const clock::time_point start = clock::now();
      owner.run(work);
      ticks[static_cast<std::size_t>(owner.id)] += (clock::now() - start).count();
    });
  }
  std::vector<double> seconds;
  seconds.reserve(ticks.size());
  for (const auto& each : ticks) {
    seconds.push_back(std::chrono::duration<double>(clock::duration(each)).count());
  }
  return seconds;
}

void program_deleter::operator()(program* finished) const { delete finished; }

program_ptr compile(const options& settings, purpose use, graph_source source) {
  return program_ptr(new program(settings, use, source));
}

void run_once(const options& settings, graph_source source) {
  alignas(64) std::byte memory[stack_bytes];
  program(settings, purpose::run_once, source, memory).run();
}

void poison_scratch(bool enabled) { poisoned = enabled; }

void run(program& schedule) { schedule.run(); }

}  // namespace weft::detail
