// Keeping one contender's timing clear of the one before it.
#pragma once

#include "harness/problem.hpp"

namespace bench {

/// Calls `run` for at least `seconds`, and at least once. Returns the seconds per call.
double time_calls(const action& run, double seconds);

/// Returns when the process's other threads are asleep. OpenMP, OpenBLAS, oneTBB and Eigen keep
/// their workers spinning after a call: that helps their own next call and would rob another's.
void wait_for_idle_workers();

/// How long the process's threads have been ready to run but without a core, in all. It grows when
/// other programs disturb a timing. Zero where the system does not tell.
double seconds_queued();

}  // namespace bench
