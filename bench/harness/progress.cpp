// Collects the rounds of a heat and prints their medians.
#include "harness/progress.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>

namespace bench {
namespace {

std::string heat_of(const std::string& name) { return name.substr(0, name.rfind('/')); }

std::regex pattern_of(const std::string& filter) {
  if (filter.empty() || filter == "all") return std::regex(".");
  return std::regex(filter.substr(filter.starts_with('-') ? 1 : 0), std::regex::extended);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

progress::progress(const std::string& filter)
    : excludes_(filter.starts_with('-')), filter_(pattern_of(filter)) {}

void progress::expect(const std::string& name) {
  if (std::regex_search(name, filter_) != excludes_) heats_.insert(heat_of(name));
}

bool progress::ReportContext(const Context& context) {
  PrintBasicContext(&GetOutputStream(), context);
  GetOutputStream() << "\nMedian microseconds per call:" << std::endl;
  return true;
}

void progress::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type != Run::RT_Iteration || run.iterations == 0) continue;
    const std::string name = run.benchmark_name();
    if (heat_of(name) != heat_) finish_heat();
    heat_ = heat_of(name);
    microseconds_[name.substr(heat_.size() + 1)].push_back(run.GetAdjustedRealTime());
  }
}

void progress::finish_heat() {
  if (microseconds_.empty()) return;
  std::ostream& out = GetOutputStream();
  out << '[' << std::right << std::setw(3) << ++finished_ << '/' << heats_.size() << "] "
      << std::left << std::setw(40) << heat_ << std::fixed;
  for (const auto& [name, times] : microseconds_) {
    const double time = median(times);
    out << "  " << name << ' ' << std::setprecision(time < 100 ? 2 : 0) << time;
  }
  out << std::endl;
  microseconds_.clear();
}

}  // namespace bench
