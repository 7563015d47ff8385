// Reads the CPU quota from either version of the control group interface.
#include "support/quota.hpp"

#include <weft/backend/abi/shape.hpp>

#include <fstream>
#include <limits>
#include <string>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr int no_quota = std::numeric_limits<int>::max();

/// The kernel writes plain digits, whatever the program's locale.
std::ifstream open_plain(const fs::path& path) {
  std::ifstream file;
  file.imbue(std::locale::classic());
  file.open(path);
  return file;
}

int quota_of(const fs::path& group) {
  index_t quota = 0;  // "max" and -1 both mean no limit.
  index_t period = 0;
  if (!(open_plain(group / "cpu.max") >> quota >> period)) {
    open_plain(group / "cpu.cfs_quota_us") >> quota;
    open_plain(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return no_quota;
  return static_cast<int>(std::min<index_t>(ceil_div(quota, period), no_quota));
}

int tightest_above(const fs::path& mount, const fs::path& group) {
  const int own = quota_of(mount / group);
  return group.empty() ? own : std::min(own, tightest_above(mount, group.parent_path()));
}

}  // namespace

int cpu_quota(const fs::path& membership, const fs::path& root) {
  int cpus = no_quota;
  std::ifstream lines = open_plain(membership);
  // Each line is "number:controllers:group". Version 2 names no controllers.
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    for (const fs::path& mount : {root / controllers, root / "cpu"}) {
      cpus = std::min(cpus, tightest_above(mount, fs::path(group).relative_path()));
    }
  }
  return cpus;
}

}  // namespace weft::detail
