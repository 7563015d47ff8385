// The console output: a line of median times for each workload and thread count, as it finishes.
#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <regex>
#include <set>
#include <string>
#include <vector>

namespace bench {

class progress : public benchmark::BenchmarkReporter {
 public:
  /// `filter` is Google Benchmark's, from which the length of the run is worked out.
  explicit progress(const std::string& filter);

  /// Announces a registered benchmark.
  void expect(const std::string& name);

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override { finish_heat(); }

 private:
  void finish_heat();

  bool excludes_;
  std::regex filter_;
  std::set<std::string> heats_;  // A heat is a workload on one thread count.
  int finished_ = 0;
  std::string heat_;
  std::map<std::string, std::vector<double>> microseconds_;
};

}  // namespace bench
