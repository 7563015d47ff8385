// Holds the user's executor, or else oneTBB's.
#include "system/threads.hpp"

#include <mutex>

#ifdef WEFT_THREADS
#include <tbb/parallel_for.h>
#include <tbb/partitioner.h>
#endif

namespace weft {
namespace {

std::shared_ptr<const executor> default_executor() {
#ifdef WEFT_THREADS
  return std::make_shared<const executor>([](int count, const std::function<void(int)>& task) {
    tbb::parallel_for(0, count, task, tbb::static_partitioner{});
  });
#else
  return nullptr;
#endif
}

struct executor_slot {
  std::mutex guard;
  std::shared_ptr<const executor> held = default_executor();
};

executor_slot& slot() {
  static executor_slot only;
  return only;
}

}  // namespace

void set_executor(executor replacement) {
  auto next =
      replacement ? std::make_shared<const executor>(std::move(replacement)) : default_executor();
  const std::scoped_lock lock(slot().guard);
  slot().held.swap(next);
}

std::shared_ptr<const executor> detail::current_executor() {
  const std::scoped_lock lock(slot().guard);
  return slot().held;
}

}  // namespace weft
