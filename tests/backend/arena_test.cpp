// Evaluations inside a caller's own oneTBB work. The arena has 8 threads, since few hide faults.
#include "support/testing.hpp"

#include "support/machine.hpp"

#include <sched.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <thread>

namespace weft::test {
namespace {

struct arena_of_eight {
  tbb::global_control workers{tbb::global_control::max_allowed_parallelism, 8};
  tbb::task_arena arena{8};
};

int planned_threads() { return explain(sum(broadcast_to(1.0, {1 << 24}))).threads; }

int on_pinned_thread(const std::function<int()>& action) {
  int result = 0;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0) result = action();
  }).join();
  return result;
}

TEST_CASE("a pinned caller gets one thread, and costs other callers nothing") {
  CHECK(on_pinned_thread(planned_threads) == 1);
  CHECK(planned_threads() == std::min(tbb::info::default_concurrency(), detail::quota_cpus()));
}

TEST_CASE_METHOD(arena_of_eight, "the number of threads follows the calling arena") {
  CHECK(arena.execute(planned_threads) == std::min(8, detail::quota_cpus()));
  CHECK(tbb::task_arena(1).execute(planned_threads) == 1);
  const tbb::global_control fewer(tbb::global_control::max_allowed_parallelism, 1);
  CHECK(arena.execute(planned_threads) == 1);
}

TEST_CASE_METHOD(arena_of_eight, "a cancelled caller still gets its results") {
  tensor<float, 1> x({1 << 22});
  x(3'000'000) = NAN;
  tensor<float, 0> total;
  const plan prepared = prepare({.threads = 8}, into(total, sum(where(isnan(x), 1, x + 1))));
  bool finite = true;
  arena.execute([&] {
    tbb::task_group group;
    group.run_and_wait([&] {
      group.cancel();
      finite = eval(all_finite(x))();
      prepared.run();
    });
  });
  CHECK(!finite);
  CHECK(total() == 1 << 22);
}

TEST_CASE_METHOD(arena_of_eight, "a waiting evaluation never takes up its caller's other tasks") {
  const tensor<float, 2> a({300, 300});
  std::atomic<int> entered_twice = 0;
  for (int round = 0; round < 40; ++round) {
    arena.execute([&] {
      tbb::parallel_for(0, 64, [&](int) {
        thread_local int depth = 0;
        if (++depth > 1) ++entered_twice;
        eval({.threads = 8}, gemm2(a, a));
        --depth;
      });
    });
  }
  CHECK(entered_twice == 0);
}

}  // namespace
}  // namespace weft::test
