// Makes a plan, and runs its passes on the calling thread or on a pool.
#include "runtime/plan_body.hpp"

#include "stages/sinks.hpp"
#include "support/mechanisms.hpp"
#include "support/team.hpp"

#include <chrono>
#include <cstring>

namespace weft::detail {
namespace {

// With this much of the stack, a small evaluation rarely reaches the heap. It is half of what
// `eval` may use.
constexpr std::size_t stack_bytes = 64 << 10;

// Working out a stage's calls takes a few hundred cycles. Past this, that is not worth saving.
constexpr double most_recorded_cycles_per_stage = 20'000;

// Room for the calls of about a dozen samples with different lengths.
constexpr std::size_t recorded_bytes_per_stage = 3 << 10;
constexpr std::size_t usual_recorded_bytes = 1 << 20;
// A plan of thousands of stages gets room for about one call of each.
constexpr std::size_t least_recorded_bytes_per_stage = 256;

constexpr index_t most_kept_scratch_bytes = 64 << 10;

constexpr auto run_task = [](const stage& owner, const task& work) { owner.run(work); };

graph build_graph(std::pmr::memory_resource* arena, const options& settings, purpose use,
                  graph_source source) {
  check_options(settings);
  builder into(arena, choose_target(settings.instruction_set), use);
  source(into);
  add_sink_stages(into);
  graph built = std::move(into).finish();
  if (use == purpose::run_again) built.owners.clear();
  return built;
}

bool is_quick(const schedule& plan) {
  double cycles = 0;
  for (const pass& each : plan.passes) cycles += plan.cycles_of(each);
  return plan.threads() == 1 &&
         cycles < most_recorded_cycles_per_stage * static_cast<double>(plan.stages.size());
}

}  // namespace

void check_options(const options& settings) {
  if (settings.threads < 0) fail("options", "threads is ", settings.threads, "; use 0 or more");
  if (settings.tile_bytes < 0)
    fail("options", "tile_bytes is ", settings.tile_bytes, "; use 0 or more");
}

plan_body::plan_body(const options& settings, purpose use, graph_source source,
                     std::span<std::byte> initial)
    : arena_(initial.data(), initial.size()),
      graph_(build_graph(&arena_, settings, use, source)),
      schedule_(make_schedule(graph_, with_threads(settings))),
      binding_(schedule_, use == purpose::explain),
      flush_denormals_(settings.flush_denormals),
      call_(graph_.target) {
  if (const int threads = schedule_.threads(); threads > 1) {
    shares_ = std::make_unique<share[]>(static_cast<std::size_t>(threads));
  }
  const bool repeats = use == purpose::run_often || use == purpose::run_again;
  if (repeats && is_on(mechanism::replay) && is_quick(schedule_)) prepare_recording();
  if (use == purpose::run_often || use == purpose::explain) pack_constants(use == purpose::explain);
}

/// The options with a definite number of threads. Small work does not even ask the pool.
options plan_body::with_threads(const options& settings) {
  options definite{.threads = 1, .fuse = settings.fuse, .tile_bytes = settings.tile_bytes};
  if (settings.threads != 1 && !is_one_tile(graph_, settings)) {
    pool_ = thread_pool::current();
    definite.threads = pool_.threads(settings.threads);
  }
  return definite;
}

void plan_body::prepare_recording() {
  const std::size_t bytes =
      std::clamp(usual_recorded_bytes, least_recorded_bytes_per_stage * schedule_.of->stages.size(),
                 recorded_bytes_per_stage * schedule_.of->stages.size());
  recording_ = recording({static_cast<std::byte*>(arena_.allocate(bytes)), bytes});
  // The first run compares its lengths with what is here.
  for (const stage* each : schedule_.of->stages) {
    if (each->kind != role::check) continue;
    const value_id lengths = each->outputs[0].value;
    std::memset(binding_.shared(schedule_[lengths].offset), 0,
                static_cast<std::size_t>(graph_[lengths].bytes()));
  }
}

void plan_body::pack_constants(bool only_checks) {
  for (const stage* each : schedule_.of->stages) {
    const bool will_run = !only_checks || schedule_[*each].early;
    if (each->needs.packed == 0 || !will_run || volume(each->domain) == 0) continue;
    each->pack(walker(schedule_.waves[0], 0, call_).whole(*each));
  }
}

void plan_body::rebind(const array_ref& old, const replacement& other) {
  binding_.rebind(old, other);
  recording_.discard();
}

void plan_body::run_moved(std::span<const address_range> from, std::span<const address_range> to) {
  binding_.move_memory(from, to);
  recording_.discard();
  for (const wave& each : schedule_.waves) run_wave(each, call_, run_task);
}

template <class Visit>
void plan_body::run_wave(const wave& running, const caller& call, const Visit& visit) {
  if (running.threads > 1) return run_on_threads(running, visit);
  const flushing_scope scope(flush_denormals_);
  const tile_walker alone = walker(running, 0, call);
  for (const pass& each : schedule_.passes_of(running)) {
    alone.enter(each);
    for (index_t tile = 0, tiles = each.tiles(); tile < tiles; ++tile) {
      alone.for_each_task(each, tile, visit);
    }
  }
}

template <class Visit>
void plan_body::run_on_threads(const wave& running, const Visit& visit) {
  const std::span<share> shares(shares_.get(), static_cast<std::size_t>(running.threads));
  index_t dealt = 0;
  for (share& each : shares) {
    each.next.store(running.tiles * dealt / running.threads, std::memory_order_relaxed);
    each.end = running.tiles * ++dealt / running.threads;
  }
  const auto take_tiles = [&](int thread, const std::atomic<bool>& failed) {
    const tile_walker self = walker(running, thread, call_);
    const std::span<const pass> passes = schedule_.passes_of(running);
    const pass* entered = nullptr;
    for (std::size_t turn = 0; turn < shares.size(); ++turn) {
      share& from = shares[(static_cast<std::size_t>(thread) + turn) % shares.size()];
      while (!failed.load(std::memory_order_relaxed)) {
        const index_t tile = from.next.fetch_add(1, std::memory_order_relaxed);
        if (tile >= from.end) break;
        const pass& owner = *(std::ranges::upper_bound(passes, tile, {}, &pass::first_tile) - 1);
        if (std::exchange(entered, &owner) != &owner) self.enter(owner);
        self.for_each_task(owner, tile - owner.first_tile, visit);
      }
    }
  };
  run_as_team(pool_, running.threads, flush_denormals_, take_tiles);
}

void plan_body::run() {
  if (const flushing_scope scope(flush_denormals_); recording_.replay()) return;
  recording_.start();
  const caller call = call_.noting_in(recording_.has_memory() ? &recording_ : nullptr);
  for (const wave& each : schedule_.waves) run_wave(each, call, run_task);
  recording_.finish();
}

void plan_body::run_checks() {
  recording_.discard();
  for (const wave& each : schedule_.waves) {
    if (schedule_.is_early(schedule_.passes[each.first_pass])) run_wave(each, call_, run_task);
  }
}

std::vector<double> plan_body::run_timed() {
  using clock = std::chrono::steady_clock;
  recording_.discard();
  std::vector<std::atomic<clock::rep>> ticks(schedule_.of->stages.size());
  for (const wave& each : schedule_.waves) {
    run_wave(each, call_, [&](const stage& owner, const task& work) {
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

void plan_deleter::operator()(plan_body* finished) const { delete finished; }

plan_ptr make_plan(const options& settings, purpose use, graph_source source) {
  return plan_ptr(new plan_body(settings, use, source));
}

bool run_once(const options& settings, graph_source source) {
  alignas(64) std::byte memory[stack_bytes];
  plan_body body(settings, purpose::run_once, source, memory);
  body.run();
  return body.plan().scratch_bytes <= most_kept_scratch_bytes && is_quick(body.plan());
}

void run(plan_body& body) { body.run(); }

void rebind(plan_body& body, const array_ref& old, const replacement& other) {
  body.rebind(old, other);
}

}  // namespace weft::detail
