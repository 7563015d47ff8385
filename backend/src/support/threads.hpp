// The threads that an evaluation runs on.
#pragma once

#include <weft/options.hpp>

#include <memory>

namespace weft::detail {

/// About 4 microseconds: handing a thread less costs more than it saves.
inline constexpr double cycles_worth_a_thread = 14'000;

/// The user's executor, or else oneTBB.
class thread_pool {
 public:
  /// The pool for work that is planned now.
  static thread_pool current();

  /// How many threads to plan for, if the options ask for `wanted`.
  int threads(int wanted) const;

  /// Offers `task(0)` to `task(count - 1)` to the threads, and returns once none is running. Some
  /// may not have run: no thread could be made, or a fork has left the pool behind.
  void offer(int count, const std::function<void(int)>& task) const;

 private:
  bool is_alive() const;

  struct installed;
  friend void weft::set_executor(executor);
  static std::shared_ptr<const installed>& slot();

  std::shared_ptr<const installed> users_;
};

}  // namespace weft::detail
