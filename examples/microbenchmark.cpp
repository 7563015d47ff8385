// Benchmarks expressions under different options, then shows where one run spends its time.
// Takes Google Benchmark's flags. Without any, it runs each case briefly and checks it.
#include <weft/benchmark.hpp>

#include "support/checks.hpp"

#include <iostream>
#include <string>
#include <vector>

namespace {

/// Prints as usual, and counts the benchmarks that lack a rate.
struct checking_reporter : benchmark::ConsoleReporter {
  checking_reporter() : ConsoleReporter(OO_Tabular) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      if (!(run.counters.at("flops") > 0 && run.counters.at("bytes_per_second") > 0)) ++failures;
    }
  }

  int failures = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const bool brief = argc == 1;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;

  const auto x = example::generated({8, 64, 128});
  const auto w = example::generated({128, 128});
  const weft::tensor<float, 3> subnormal = x * 1e-40;
  const auto y = weft::gemm2(x, weft::constant(w)) | weft::layer_norm(1, 0) | weft::gelu();

  std::vector cases{weft::register_benchmark("layer", y)};
  for (const std::string& name : weft::instruction_sets()) {
    cases.push_back(weft::register_benchmark("layer/" + name, y, {.instruction_set = name}));
  }
  cases.push_back(weft::register_benchmark("layer/16KiB", y, {.tile_bytes = 16 << 10}));
  cases.push_back(weft::register_benchmark("layer/unfused", y, {.fuse = false}));
  cases.push_back(weft::register_benchmark("subnormal", subnormal * x));
  cases.push_back(weft::register_benchmark("flushed", subnormal * x, {.flush_denormals = true}));
  if (brief) {
    for (auto* each : cases) each->MinTime(0.02);
  }

  checking_reporter reporter;
  benchmark::RunSpecifiedBenchmarks(brief ? &reporter : nullptr);
  benchmark::Shutdown();

  weft::tensor<float, 3> out(y.shape());
  weft::plan plan = weft::prepare(weft::into(out, y));
  const weft::explanation report = weft::profile(plan);
  std::clog << '\n' << report;

  return reporter.failures == 0 && report.passes.at(0).stages.at(0).seconds > 0 ? 0 : 1;
}
