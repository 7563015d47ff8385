// Runs the suite through Google Benchmark.
#pragma once

#include "harness/roofline.hpp"

#include <set>

namespace bench {

/// Times what Google Benchmark's filter selects, as `workload/threads:N/contender`, on each thread
/// count. A workload's contenders take turns, `rounds` times, so that drift hits them
/// alike. Returns false if nothing was selected, or a contender threw or gave a wrong answer.
bool run_suite(const std::set<int>& thread_counts, int rounds, roofline limit);

/// Runs each contender once on a small version of each workload, and times nothing. Returns false
/// if one threw or gave a wrong answer.
bool check_answers(const std::set<int>& thread_counts);

}  // namespace bench
