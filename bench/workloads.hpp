// The suite's workloads. To add one, add a line to workloads.cpp.
#pragma once

namespace bench {

/// Selects the table of targets, leaving out the cliff sweep and the scaling check.
inline constexpr const char* default_filter = "-^(sweep|scale)_";

void add_workloads();

}  // namespace bench
