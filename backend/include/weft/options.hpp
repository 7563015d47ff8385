// How an evaluation runs: its options, and the threads under it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft {

struct options {
  /// The most threads to use; 0 follows the calling arena, affinity and CPU quota.
  int threads = 0;
  /// False gives every stage a whole buffer and computes what masks discard: the baseline.
  bool fuse = true;
  /// The bytes that one tile should touch; 0 derives them from the cache sizes.
  int tile_bytes = 0;
  /// One of `instruction_sets()`; empty means the best.
  std::string instruction_set = {};
  /// Treats subnormal numbers as zero, on every thread, for the length of a run.
  bool flush_denormals = false;
};

/// The instruction sets that both this build and this CPU have, best first.
std::vector<std::string> instruction_sets();

/// Calls `task(0)` to `task(count - 1)`, on any threads, and returns when all have returned.
/// Tasks never throw and never wait for each other.
using executor = std::function<void(int count, const std::function<void(int)>& task)>;

/// Replaces oneTBB for evaluations and plans made from now on. An empty executor restores it.
void set_executor(executor replacement);

}  // namespace weft
