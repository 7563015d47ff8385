// Runs one piece of work on several threads, as if the calling thread did it all.
#pragma once

#include "support/float_mode.hpp"
#include "support/threads.hpp"

#include <exception>

namespace weft::detail {

/// Calls `work(thread, failed)` on up to `threads` threads, in the caller's floating-point state.
/// Any one call must take all the work that the others leave, and stop once `failed` is set. The
/// first exception is thrown here.
template <class Work>
void run_as_team(const thread_pool& pool, int threads, bool flush_denormals, const Work& work) {
  // This thread keeps its own mode meanwhile, since any that the executor starts would inherit it.
  const float_mode mode = current_float_mode() | (flush_denormals ? flush_denormals_bits : 0);
  std::atomic<float_flags> raised = current_float_flags();
  std::atomic<bool> failed = false;
  std::atomic<bool> all_taken = false;
  std::exception_ptr failure;
  const auto member = [&](int thread) noexcept {
    const borrowed_float_state state(mode, raised);
    try {
      work(thread, std::as_const(failed));
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    all_taken.store(true, std::memory_order_relaxed);
  };
  pool.offer(threads, std::cref(member));
  if (!all_taken) member(0);
  set_float_flags(raised);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace weft::detail
