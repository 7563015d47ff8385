// Schedules a graph, and runs its passes on the calling thread or through the executor.
#include "runtime/plan_body.hpp"

#include "support/float_mode.hpp"
#include "support/machine.hpp"

#include <chrono>
#include <cstring>
#include <exception>

namespace weft::detail {
namespace {

// Scratch up to this size comes from the program's own arena.
constexpr index_t most_arena_scratch = 64 << 10;

// With this much of the stack, a small evaluation rarely reaches the heap. It is half of what
// `eval` may use.
constexpr std::size_t stack_bytes = 64 << 10;

// Working out a stage's calls takes a few hundred cycles. Past this, that is not worth saving.
constexpr double most_recorded_cycles_per_stage = 20'000;

// Room for the calls of about a dozen samples with different lengths.
constexpr std::size_t recorded_bytes_per_stage = 3 << 10;
constexpr std::size_t most_recorded_bytes = 1 << 20;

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
      waves_(&arena_),
      flush_denormals_(settings.flush_denormals),
      call_(stages_.target) {
  source(stages_);
  schedule(settings);
  allocate_scratch();
  bind_ports(stages_, scratch_);
  if (use == purpose::run_often && is_worth_recording()) {
    prepare_recording();
  } else {
    for (pass& each : passes_) find_streams(stages_, each);
  }
  if (use != purpose::run_once) pack_constants();
}

void program::schedule(const options& settings) {
  add_writers(stages_);
  find_needed_stages(stages_);
  drop_repeats(stages_);
  if (settings.fuse) propagate_demands(stages_);
  passes_ = form_passes(stages_, settings);
  delay_unsafe_writes(stages_, passes_);
  place_values(stages_, passes_, settings.fuse);

  int threads = 1;
  if (settings.threads != 1 &&
      std::ranges::any_of(passes_, [](const pass& each) { return each.loops.rank() > 0; })) {
    pool_ = thread_pool::current();
    threads = pool_.threads(settings.threads);
  }
  for (pass& each : passes_) {
    choose_tiles(stages_, each, settings, threads);
    interleave_loops(stages_, each);
  }
  shared_bytes_ = lay_out_shared_scratch(stages_);
  waves_ = form_waves(stages_, passes_, settings, threads);
  scratch_bytes_ = shared_bytes_ + lay_out_thread_scratch(stages_, waves_);
}

int program::threads() const {
  return waves_.empty() ? 1 : std::ranges::max(waves_, {}, &wave::threads).threads;
}

void program::allocate_scratch() {
  if (threads() > 1) shares_ = std::make_unique<share[]>(static_cast<std::size_t>(threads()));
  const auto bytes = static_cast<std::size_t>(scratch_bytes_);
  if (scratch_bytes_ > most_arena_scratch || poisoned) {
    large_scratch_ = allocate(scratch_bytes_);
    scratch_ = static_cast<std::byte*>(large_scratch_.get());
  } else {
    scratch_ = static_cast<std::byte*>(arena_.allocate(bytes + 1, 64));
  }
  if (poisoned) std::memset(scratch_, 0xFF, bytes);
}

bool program::is_worth_recording() const {
  double cycles = 0;
  for (const pass& each : passes_) cycles += each.cycles();
  const auto count = static_cast<double>(stages_.stages.size());
  return threads() == 1 && cycles < most_recorded_cycles_per_stage * count;
}

void program::prepare_recording() {
  const std::size_t bytes =
      std::min(recorded_bytes_per_stage * stages_.stages.size(), most_recorded_bytes);
  recording_ = recording({static_cast<std::byte*>(arena_.allocate(bytes)), bytes});
  for (const stage* each : stages_.stages) {
    if (each->kind != role::check) continue;
    // The first run compares its lengths with these.
    std::memset(each->output.base, 0,
                static_cast<std::size_t>(stages_[each->output.value].bytes()));
  }
}

void program::pack_constants() {
  for (const wave& within : waves_) {
    for (const pass& each : within.passes) {
      for (stage* member : each.stages) {
        const bool will_run = stages_.use != purpose::explain || member->early;
        if (member->packed_bytes == 0 || !will_run || volume(member->domain) == 0) continue;
        member->pack(scratch_ + member->packed_offset,
                     worker_for(within, 0, call_).scratch + each.workspace_offset);
      }
    }
  }
}

/// What to fetch during the tile at `position`, paced by the fetcher's live part of it.
lookahead program::lookahead_for(const pass& of, const dims& position, task& work) const {
  index_t live = 0;
  split_at_limits(*of.fetcher, 0, work,
                  [&](const stage&, const task& part) { live += volume(part.live); });
  lookahead ahead(static_cast<double>(std::max<index_t>(live, 1)));
  for (const stream& each : of.streams) {
    const std::byte* start = each.base;
    for (int k = 0; k < of.loops.rank(); ++k) start += position[k] * each.steps[k];
    if (start < each.end) ahead.add({start, std::min<index_t>(each.bytes, each.end - start)});
  }
  return ahead;
}

template <class Visit>
void program::run_wave(const wave& running, const caller& call, const Visit& visit) {
  if (running.threads > 1) return run_on_threads(running, visit);
  const flushing_scope scope(flush_denormals_);
  const worker alone = worker_for(running, 0, call);
  for (const pass& each : running.passes) {
    alone.enter(each);
    for (index_t tile = 0, tiles = each.tiles(); tile < tiles; ++tile) {
      for_each_task(each, tile, alone, visit);
    }
  }
}

template <class Visit>
void program::run_on_threads(const wave& running, const Visit& visit) {
  const std::span<share> shares(shares_.get(), static_cast<std::size_t>(running.threads));
  index_t dealt = 0;
  for (share& each : shares) {
    each.next.store(running.tiles * dealt / running.threads, std::memory_order_relaxed);
    each.end = running.tiles * ++dealt / running.threads;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto take_tiles = [&](int thread) {
    const worker self = worker_for(running, thread, call_);
    const pass* entered = nullptr;
    for (std::size_t turn = 0; turn < shares.size(); ++turn) {
      share& from = shares[(static_cast<std::size_t>(thread) + turn) % shares.size()];
      while (!failed.load(std::memory_order_relaxed)) {
        const index_t tile = from.next.fetch_add(1, std::memory_order_relaxed);
        if (tile >= from.end) break;
        const pass& owner = running.pass_of(tile);
        if (std::exchange(entered, &owner) != &owner) self.enter(owner);
        for_each_task(owner, tile - owner.first_tile, self, visit);
      }
    }
  };
  // This thread keeps its own mode meanwhile, since any that the executor starts would inherit it.
  const float_mode mode = current_float_mode() | (flush_denormals_ ? flush_denormals_bits : 0);
  std::atomic<float_flags> raised = current_float_flags();
  std::atomic<bool> all_taken = false;
  const auto work = [&](int thread) noexcept {
    const borrowed_float_state state(mode, raised);
    try {
      take_tiles(thread);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    all_taken.store(true, std::memory_order_relaxed);
  };
  // Any one task takes all the tiles that the others leave.
  pool_.offer(running.threads, std::cref(work));
  if (!all_taken) work(0);
  set_float_flags(raised);
  if (failure) std::rethrow_exception(failure);
}

void program::run() {
  if (const flushing_scope scope(flush_denormals_); recording_.replay()) return;
  recording_.start();
  const caller call = call_.noting_in(recording_.has_memory() ? &recording_ : nullptr);
  for (const wave& each : waves_) run_wave(each, call, run_task);
  recording_.finish();
}

void program::run_checks() {
  recording_.discard();
  for (const wave& each : waves_) {
    if (each.passes[0].stages[0]->early) run_wave(each, call_, run_task);
  }
}

std::vector<double> program::run_timed() {
  using clock = std::chrono::steady_clock;
  recording_.discard();
  std::vector<std::atomic<clock::rep>> ticks(stages_.stages.size());
  for (const wave& each : waves_) {
    run_wave(each, call_, [&](const stage& owner, task work) {
      work.alone = true;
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
