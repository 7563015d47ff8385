// A routine takes no memory, lock or thread. This is a program of its own, so that the calls here
// are the first that weft sees.
#include <weft/weft.hpp>

#include <dlfcn.h>
#include <pthread.h>

#include "dsl/counted_heap.hpp"
#include "support/catch.hpp"

namespace {

std::atomic<long> locks = 0;
std::atomic<long> threads_started = 0;

template <class Function>
Function* next_definition(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ++locks;
  return next_definition(pthread_mutex_lock, "pthread_mutex_lock")(mutex);
}

// The first use of a local static takes this lock.
extern "C" int __cxa_guard_acquire(long long* guard) {
  ++locks;
  return next_definition(__cxa_guard_acquire, "__cxa_guard_acquire")(guard);
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* how, void* (*start)(void*),
                              void* argument) noexcept {
  ++threads_started;
  return next_definition(pthread_create, "pthread_create")(thread, how, start, argument);
}

namespace weft::test {
namespace {

struct taken {
  long allocations, locks, threads;
};

taken taken_by(const auto& action) {
  const taken before{heap.calls, locks, threads_started};
  action();
  return {heap.calls - before.allocations, locks - before.locks, threads_started - before.threads};
}

TEST_CASE("the first static evaluation allocates nothing, locks nothing and starts no thread") {
  std::array<float, 8 * 32> input{}, output{};
  std::array<float, 32 * 32> weights{};
  std::array<float, 32> gamma{}, beta{};
  std::array lengths{5};
  std::array<float, 8> sums{};
  beta.fill(2);
  const taken first = taken_by([&] {
    const auto y =
        gemm2(fixed<1, 8, 32>(input), fixed<32, 32>(weights)) |
        group_norm(fixed<32>(gamma), fixed<32>(beta),
                   known<group_norm_params{.num_groups = 4, .axis = -1, .batch_axes = 2}>) |
        sequence_mask(fixed<1>(lengths), known<sequence_mask_params{.axis = 1}>);
    eval(into(fixed<1, 8, 32>(output), y), into(fixed<1, 8>(sums), sum(y, known<axes(2)>)));
    eval(into(fixed<dynamic, 4>(input), softmax(fixed<dynamic, 4>(output))));
  });
  CHECK(first.allocations == 0);
  CHECK(first.locks == 0);
  CHECK(first.threads == 0);
  CHECK(sums == std::array<float, 8>{64, 64, 64, 64, 64, 0, 0, 0});
  CHECK(input[0] == 0.25F);

  // The counters do count.
  const taken planned = taken_by([] { eval({.threads = 2}, exp(tensor<float, 1>({1 << 20}))); });
  CHECK(planned.allocations > 0);
  CHECK(planned.locks > 0);
}

}  // namespace
}  // namespace weft::test
