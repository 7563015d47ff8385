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
#include <climits>
#include <thread>

namespace weft {
namespace detail {
namespace {

#ifdef WEFT_THREADS

constexpr bool has_own_pool = true;

int allowed_threads() {
  using control = tbb::global_control;
  return static_cast<int>(
      std::min<std::size_t>(control::active_value(control::max_allowed_parallelism), INT_MAX));
}

int own_pool_threads() {
  // oneTBB keeps the affinity of the first thread that asks it anything, so a pinned one must not.
  const bool is_in_arena =
      tbb::this_task_arena::current_thread_index() != tbb::task_arena::not_initialized;
  if (!is_in_arena && affinity_cpus() == 1) return 1;
  // An arena that the caller has sized says more about their wishes than affinity does.
  const int slots = tbb::this_task_arena::max_concurrency();
  const int threads = std::min(slots, allowed_threads());
  return slots != tbb::info::default_concurrency() ? threads : std::min(threads, affinity_cpus());
}

/// oneTBB's workers start one another, and end the process if they cannot. So before the pool
/// first grows, this tries whether so many threads can exist. Throws if not.
void try_starting_workers() {
  constinit static std::atomic<int> proven = 1;
  const int slots = tbb::this_task_arena::max_concurrency();
  if (slots <= proven.load(std::memory_order_relaxed)) return;
  // Workers also start for other arenas, up to the number of CPUs.
  const int threads =
      std::min(std::max(slots, tbb::info::default_concurrency()), allowed_threads());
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
  } catch (...) {  // NOLINT(bugprone-empty-catch)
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
