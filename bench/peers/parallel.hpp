// The peers' loops run on OpenMP, the pool that oneDNN uses too.
#pragma once

#include "harness/buffer.hpp"

#include <omp.h>

namespace bench {

/// Below this many elements, starting a parallel region costs more than it saves.
inline constexpr index_t parallel_threshold = 1 << 15;

inline int threads_for(index_t elements, int threads) {
  return elements < parallel_threshold ? 1 : threads;
}

/// Calls `body(begin, end)` on each thread, with an equal share of 0 to `count`.
template <class Body>
void in_shares(index_t count, int threads, const Body& body) {
  if (threads == 1) return body(index_t{0}, count);
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int t = 0; t < threads; ++t) body(count * t / threads, count * (t + 1) / threads);
}

/// Calls `body(i, thread)` for items of unequal cost, handing them out as threads come free.
template <class Body>
void in_turns(index_t count, int threads, const Body& body) {
  if (threads == 1) {
    for (index_t i = 0; i < count; ++i) body(i, 0);
    return;
  }
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (index_t i = 0; i < count; ++i) body(i, omp_get_thread_num());
}

}  // namespace bench
