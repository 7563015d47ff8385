// Asks the operating system about caches, affinity and CPU quota.
#include "system/machine.hpp"

#include <weft/backend/shape.hpp>

#include <fstream>
#include <string>
#include <thread>

#ifdef __linux__
#include <sched.h>
#endif

namespace weft::detail {
namespace {

/// Linux lists caches in sysfs on every architecture; `sysconf` knows them only on x86.
index_t cache_bytes(int level, index_t otherwise) {
  for (int index = 0; index < 4; ++index) {
    const std::string folder = text("/sys/devices/system/cpu/cpu0/cache/index", index, "/");
    int found_level = 0;
    std::string type;
    index_t kibibytes = 0;
    std::ifstream(folder + "level") >> found_level;
    std::ifstream(folder + "type") >> type;
    std::ifstream(folder + "size") >> kibibytes;
    if (found_level == level && type != "Instruction" && kibibytes > 0) return kibibytes * 1024;
  }
  return otherwise;
}

int affinity_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

/// This process's CPU control group, under either version of the interface.
std::filesystem::path own_group() {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::") || line.find(":cpu,") != std::string::npos ||
        line.find(":cpu:") != std::string::npos) {
      return line.substr(line.rfind(':') + 1);
    }
  }
  return {};
}

}  // namespace

const cache_sizes& caches() {
  static const cache_sizes sizes{cache_bytes(1, 32 << 10),
                                 std::clamp<index_t>(cache_bytes(2, 1 << 20), 256 << 10, 2 << 20)};
  return sizes;
}

int within_quota(int cpus, const std::filesystem::path& root, std::filesystem::path group) {
  for (group = group.relative_path();; group = group.parent_path()) {
    index_t quota = 0;  // "max" and -1 both mean no limit.
    index_t period = 0;
    if (!(std::ifstream(root / group / "cpu.max") >> quota >> period)) {
      std::ifstream(root / "cpu" / group / "cpu.cfs_quota_us") >> quota;
      std::ifstream(root / "cpu" / group / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) {
      cpus = static_cast<int>(std::min<index_t>(cpus, ceil_div(quota, period)));
    }
    if (group.empty()) return cpus;
  }
}

int available_cpus() {
  static const int cpus = within_quota(affinity_cpus(), "/sys/fs/cgroup", own_group());
  return cpus;
}

}  // namespace weft::detail
