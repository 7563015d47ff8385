// The handlers that run around each fork.
#include "support/fork.hpp"

#include <pthread.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace weft::detail {
namespace {

/// Never destroyed, so that the destructors of globals can evaluate.
constinit union lasting_mutex {
  constexpr lasting_mutex() : mutex() {}
  ~lasting_mutex() {}
  std::mutex mutex;
} shared;

int forks = 0;
bool parent_had_threads = false;

void before_fork() {
  shared.mutex.lock();
#if __has_include(<sys/single_threaded.h>)
  parent_had_threads = __libc_single_threaded == 0;
#else
  parent_had_threads = true;
#endif
}

void in_parent() { shared.mutex.unlock(); }

void in_child() {
  if (parent_had_threads) ++forks;
  shared.mutex.unlock();
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

std::mutex& process_mutex() { return shared.mutex; }

int fork_count() { return forks; }

}  // namespace weft::detail
