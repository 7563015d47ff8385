// Forks, exits, limits on threads, and the stack. None is a core test: sanitizers and emulators
// cannot start threads in the child of a threaded process, and have larger frames.
#include <weft/weft.hpp>

#include "support/catch.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace weft {
namespace {

bool computes() {
  const auto ones = broadcast_to(1.0F, {256, 1024});
  return eval({.threads = 8}, sum(softmax(ones)))() == 256;
}

bool computes_on_eight() {
  const tbb::global_control workers(tbb::global_control::max_allowed_parallelism, 8);
  return tbb::task_arena(8).execute(computes);
}

bool holds_in_child(const std::function<bool()>& condition) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A hang becomes a failure.
    _exit(condition() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

// Every case runs in a child, so that each starts from a process in which weft has not run.

TEST_CASE("the child of a single-threaded process keeps its threads") {
  CHECK(holds_in_child(
      [] { return explain({.threads = 8}, sum(broadcast_to(1.0, {1 << 22}))).threads == 8; }));
}

TEST_CASE("a child computes although its parent was busy evaluating") {
  // Short trials fork during the first evaluation, and the long one during later ones.
  for (const int forks : {2, 2, 2, 2, 2, 2, 2, 2, 600}) {
    CHECK(holds_in_child([forks] {
      std::atomic<bool> stop = false;
      std::thread busy([&] {
        while (!stop) computes_on_eight();
      });
      bool right = true;
      for (int k = 0; k < forks && right; ++k) right = holds_in_child(computes);
      stop = true;
      busy.join();
      return right;
    }));
  }
}

TEST_CASE("a child does not wait for an executor whose threads stayed in the parent") {
  CHECK(holds_in_child([] {
    const pid_t owner = getpid();
    set_executor([owner](int count, const std::function<void(int)>& task) {
      if (getpid() != owner) pause();
      for (int k = 0; k < count; ++k) std::thread(task, k).join();
    });
    const auto earlier = prepare({.threads = 8}, sum(broadcast_to(1.0, {1 << 20})));
    return computes() && holds_in_child([&] {
             earlier.run();
             return std::get<0>(earlier.results)() == 1 << 20 && computes();
           });
  }));
}

struct last_words {
  ~last_words() {
    if (is_armed) _exit(computes() ? 0 : 1);
  }
  bool is_armed = false;
} global;

TEST_CASE("the destructor of a global can evaluate") {
  CHECK(holds_in_child([]() -> bool {
    mallopt(M_PERTURB, 165);
    global.is_armed = computes_on_eight();
    std::exit(2);
  }));
}

TEST_CASE("an evaluation finishes on the threads that it can get") {
  const rlim_t allowed = GENERATE(0U, 1U, 3U, 5U);
  CHECK(holds_in_child([&] {
    constexpr uid_t unused_user = 64123;  // The limit does not bind root.
    const rlimit limit{allowed, allowed};
    if (getuid() == 0 && setuid(unused_user) != 0) return false;
    return setrlimit(RLIMIT_NPROC, &limit) == 0 && computes_on_eight() && computes_on_eight();
  }));
}

/// The most stack that `action` touches.
std::ptrdiff_t stack_of(std::function<void()> action) {
  constexpr char untouched = 0x5A;
  std::vector<char> stack(4 << 20, untouched);
  const char* top = nullptr;
  std::function<void()> marked = [&] {
    top = static_cast<const char*>(__builtin_frame_address(0));
    action();
  };
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  pthread_t thread{};
  pthread_create(&thread, &attributes, start, &marked);
  pthread_join(thread, nullptr);
  return top - &*std::ranges::find_if(stack, [](char byte) { return byte != untouched; });
}

template <int Count>
auto chain(const auto& x) {
  if constexpr (Count == 0) {
    return x;
  } else {
    return maximum(chain<Count - 1>(x) * 0.5, x);
  }
}

template <int Count>
auto blocks(const auto& x, const tensor<float, 2>& w) {
  if constexpr (Count == 0) {
    return x;
  } else {
    const auto h = blocks<Count - 1>(x, w);
    return layer_norm(gemm2(h, w) + h, 1, 0);
  }
}

TEST_CASE("eval stays within 128 KiB of stack") {
  const index_t rows = GENERATE(3, 2000);
  CHECK(holds_in_child([&] {
    const tensor<float, 2> x({rows, 64}), w({64, 64});
    const auto deep = blocks<10>(chain<40>(view(x)), w);
    const auto strided = transpose(x, {1, 0}) + 1;
    return stack_of([&] {
             eval(deep);
             eval(chain<7>(view(w)) + view(w.data(), {64}));
             eval(strided);
           }) <= 128 << 10;
  }));
}

}  // namespace
}  // namespace weft
