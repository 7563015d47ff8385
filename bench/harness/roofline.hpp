// The least time that this machine could take over a given amount of work.
#pragma once

#include "harness/suite.hpp"

namespace bench {

/// Measures, now, how long `work` takes at the peak rate of multiply-adds, and how long a bare read
/// of `memory` takes, or of as much of it as the work moves. It gives the longer time.
using roofline = double (*)(const cost& work, int element_bytes,
                            const std::vector<memory_span>& memory, int threads);

}  // namespace bench
