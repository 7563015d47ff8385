// The CPU quota of a control group, from made-up files.
#include "support/catch.hpp"

#include "support/quota.hpp"

#include <unistd.h>

#include <climits>
#include <fstream>

namespace {

namespace fs = std::filesystem;

struct control_groups {
  control_groups() = default;
  control_groups(const control_groups&) = delete;
  control_groups& operator=(const control_groups&) = delete;
  ~control_groups() { fs::remove_all(root); }

  void write(const fs::path& file, const char* text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text << '\n';
  }

  int quota(const char* membership) const {
    write("cgroup", membership);
    return weft::detail::cpu_quota(root / "cgroup", root);
  }

  const fs::path root = fs::temp_directory_path() / ("weft_quota_" + std::to_string(getpid()));
};

TEST_CASE_METHOD(control_groups, "the tightest quota above a group counts", "[core]") {
  write("pod/job/cpu.max", "max 100000");
  CHECK(quota("0::/pod/job") == INT_MAX);
  write("pod/cpu.max", "200000 100000");
  CHECK(quota("0::/pod/job") == 2);
  write("pod/job/cpu.max", "50000 100000");
  CHECK(quota("0::/pod/job") == 1);
  CHECK(quota("0::/elsewhere") == INT_MAX);
  write("with:colon/cpu.max", "300000 100000");
  CHECK(quota("0::/with:colon") == 3);
}

TEST_CASE_METHOD(control_groups, "version 1 is read however it lists its controllers", "[core]") {
  write("cpu/old/cpu.cfs_period_us", "100000");
  write("cpu/old/cpu.cfs_quota_us", "-1");
  CHECK(quota("3:cpu:/old") == INT_MAX);
  write("cpu/old/cpu.cfs_quota_us", "350000");
  CHECK(quota("3:cpu:/old") == 4);
  CHECK(quota("3:cpu,cpuacct:/old") == 4);
  CHECK(quota("0::/\n4:cpuset:/\n3:cpuacct,cpu:/old") == 4);
  CHECK(quota("4:cpuset:/old\n3:cpuacct:/old") == INT_MAX);
  write("cpuacct,cpu/cpu.cfs_period_us", "100000");
  write("cpuacct,cpu/cpu.cfs_quota_us", "200000");
  CHECK(quota("3:cpuacct,cpu:/docker/unmounted") == 2);
}

TEST_CASE_METHOD(control_groups, "a locale that groups digits does not change it", "[core]") {
  struct spaced : std::numpunct<char> {
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  write("cpu.max", "200000 100000");
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new spaced));
  CHECK(quota("0::/") == 2);
  std::locale::global(before);
}

}  // namespace
