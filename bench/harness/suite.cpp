// Storage for the lists, built on first use because entries are made during static initialisation.
#include "harness/suite.hpp"

namespace bench {

std::vector<workload>& workloads() {
  static std::vector<workload> list;
  return list;
}

std::vector<contender>& contenders() {
  static std::vector<contender> list;
  return list;
}

std::vector<memory_span>& live_buffers() {
  static std::vector<memory_span> list;
  return list;
}

job then(job first, job second) {
  const char* separator = first.label.empty() || second.label.empty() ? "" : " + ";
  return {[run_first = std::move(first.run), run_second = std::move(second.run)] {
            run_first();
            run_second();
          },
          first.label + separator + second.label};
}

}  // namespace bench
