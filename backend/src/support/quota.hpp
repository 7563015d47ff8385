// Linux's CPU quota, which neither hwloc nor Debian's oneTBB reads.
#pragma once

#include <filesystem>

namespace weft::detail {

/// The tightest quota, in CPUs, on a process's control group or any above it; INT_MAX for none.
/// `membership` is the process's `cgroup` file, and `root` is where the groups are mounted.
int cpu_quota(const std::filesystem::path& membership, const std::filesystem::path& root);

}  // namespace weft::detail
