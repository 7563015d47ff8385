// Runs tasks through the user's executor or oneTBB, apart from whatever else the caller is doing.
#include "support/threads.hpp"

#include "support/fork.hpp"
#include "support/machine.hpp"

#ifdef WEFT_THREADS
#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#endif

#include <algorithm>
#include <atomic>
#include <thread>

namespace weft {
namespace detail {
namespace {

#ifdef WEFT_THREADS

constexpr bool has_own_pool = true;

int arena_threads() {
  using control = tbb::global_control;
  const std::size_t allowed = control::active_value(control::max_allowed_parallelism);
  const auto slots = static_cast<std::size_t>(tbb::this_task_arena::max_concurrency());
  return static_cast<int>(std::min(slots, allowed));
}

/// An arena that the caller has sized says more about their wishes than affinity does.
int own_pool_threads() {
  const bool is_sized = tbb::this_task_arena::max_concurrency() != tbb::info::default_concurrency();
  return is_sized ? arena_threads() : std::min(arena_threads(), affinity_cpus());
}

/// oneTBB's workers start one another, and end the process if they cannot. So before the pool
/// first grows, this tries whether so many threads can exist. Throws if not.
void try_starting_workers() {
  constinit static std::atomic<int> proven = 1;
  const int slots = tbb::this_task_arena::max_concurrency();
  if (slots <= proven.load(std::memory_order_relaxed)) return;
  const int threads = arena_threads();
  if (threads <= proven) return;

  struct crowd {
    ~crowd() {
      gate.unlock();
      for (std::thread& each : waiting) each.join();
    }
    std::mutex gate;
    std::vector<std::thread> waiting;
  } trial;
  trial.gate.lock();
  for (int started = proven; started < threads; ++started) {
    trial.waiting.emplace_back([&] { const std::scoped_lock wait(trial.gate); });
  }
  proven = threads;
}

void run_on_own_pool(int count, const std::function<void(int)>& task) {
  try_starting_workers();
  // Isolation keeps this thread from taking up the caller's other tasks while it waits, and a
  // context of our own keeps the caller's cancellation from reaching ours.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context context(tbb::task_group_context::isolated);
    tbb::parallel_for(0, count, task, tbb::static_partitioner{}, context);
  });
}

#else

constexpr bool has_own_pool = false;
int own_pool_threads() { return 1; }
void run_on_own_pool(int, const std::function<void(int)>&) {}

#endif

}  // namespace

struct thread_pool::installed {
  executor run;
  int forks;  ///< `fork_count` when it was set
};

/// Guarded by `process_mutex`. Never destroyed, so that the destructors of globals can evaluate.
std::shared_ptr<const thread_pool::installed>& thread_pool::slot() {
  constinit static union lasting {
    constexpr lasting() : held() {}
    ~lasting() {}
    std::shared_ptr<const installed> held;
  } only;
  return only.held;
}

thread_pool thread_pool::current() {
  thread_pool pool;
  const std::scoped_lock lock(process_mutex());
  pool.users_ = slot();
  return pool;
}

bool thread_pool::is_alive() const {
  return users_ ? users_->forks == fork_count() : has_own_pool && fork_count() == 0;
}

int thread_pool::threads(int wanted) const {
  if (!is_alive()) return 1;
  if (wanted > 0) return wanted;
  return std::min(users_ ? affinity_cpus() : own_pool_threads(), quota_cpus());
}

void thread_pool::offer(int count, const std::function<void(int)>& task) const {
  if (!is_alive()) return;
  try {
    users_ ? users_->run(count, task) : run_on_own_pool(count, task);
  } catch (const std::exception&) {
    // Tasks never throw, so the pool has failed. The caller finishes what is left.
  }
}

}  // namespace detail

void set_executor(executor replacement) {
  using pool = detail::thread_pool;
  std::shared_ptr<const pool::installed> next;
  if (replacement) next.reset(new pool::installed{std::move(replacement), detail::fork_count()});
  const std::scoped_lock lock(detail::process_mutex());
  pool::slot().swap(next);
}

}  // namespace weft
