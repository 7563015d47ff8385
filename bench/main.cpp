// The benchmark program: its flags, and the description of the machine that goes with the times.
#include "harness/runner.hpp"
#include "peers/peers.hpp"
#include "support/mechanisms.hpp"
#include "workloads.hpp"

#include <benchmark/benchmark.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <set>

namespace {

constexpr const char* usage =
    R"(weft_bench [--threads=N]... [--rounds=N] [--check] [--ablate] [Google Benchmark's flags]
  --threads=N   a thread count to measure; may be repeated (default: 1 and 2)
  --rounds=N    turns that each contender takes (default: 5)
  --check       run every workload once, at a small size, for its answer alone
  --ablate      also time weft without each mechanism that exists only for speed
Benchmarks are named workload/threads:N/contender. Without a filter, sweep_* and scale_* are
left out.

)";

struct settings {
  std::set<int> threads;
  int rounds = 5;
  bool only_check = false;
  bool ablates = false;
};

int positive_value(std::string_view flag) {
  const std::string_view text = flag.substr(flag.find('=') + 1);
  int value = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  if (end == text.data() + text.size() && value > 0) return value;
  throw std::invalid_argument(std::string(flag) + " needs a positive whole number");
}

settings parse(const std::vector<std::string_view>& flags) {
  settings result;
  for (const std::string_view flag : flags) {
    if (flag.starts_with("--threads=")) {
      result.threads.insert(positive_value(flag));
    } else if (flag.starts_with("--rounds=")) {
      result.rounds = positive_value(flag);
    } else if (flag == "--check") {
      result.only_check = true;
    } else if (flag == "--ablate") {
      result.ablates = true;
    } else {
      throw std::invalid_argument("unknown flag " + std::string(flag) + "; see --help");
    }
  }
  if (result.threads.empty()) result.threads = {1, 2};
  return result;
}

/// OpenBLAS falls back to an old kernel on a CPU newer than itself, and chooses before `main`.
void restart_if_openblas_can_do_better(char** argv) {
  const char* kernel = bench::better_openblas_kernel();
  if (!kernel || std::getenv("OPENBLAS_CORETYPE")) return;
  std::cout << "Restarting with OPENBLAS_CORETYPE=" << kernel
            << ", as it picked: " << bench::openblas_version() << std::endl;
  setenv("OPENBLAS_CORETYPE", kernel, 1);
  execvp(argv[0], argv);
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  std::string name;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::string value = line.substr(line.find(':') + 1);
    if (line.starts_with("model name")) name = value + name;
    if (line.starts_with("cpu family")) name += ", family" + value;
    if (line.starts_with("model\t")) name += ", model" + value;
  }
  return name.empty() ? "unknown" : name.substr(1);
}

/// Enters weft once more for each mechanism that exists only for speed, with that one switched off.
void add_ablations() {
  using namespace weft::detail;
  for (const bench::contender& whole : std::vector(bench::contenders())) {
    if (whole.name != "weft") continue;
    for (std::size_t bit = 0; bit < mechanism_names.size(); ++bit) {
      bench::contenders().push_back(
          {"weft_without_" + std::string(mechanism_names[bit]), whole.kind, whole.prepare,
           [bit](bool playing) { mechanisms_off = playing ? 1U << bit : 0; }});
    }
  }
}

bool run(const settings& chosen) {
  bench::add_workloads();
  if (chosen.ablates) add_ablations();
  if (chosen.only_check) return bench::check_answers(chosen.threads);
  benchmark::AddCustomContext("cpu", cpu_name());
  benchmark::AddCustomContext("compiler", BENCH_COMPILER);
  benchmark::AddCustomContext("onednn", bench::onednn_version());
  benchmark::AddCustomContext("openblas", bench::openblas_version());
  benchmark::AddCustomContext("eigen", bench::eigen_version());
  for (const int threads : chosen.threads) {
    benchmark::AddCustomContext(
        "peak/threads:" + std::to_string(threads),
        std::to_string(std::lround(bench::peak_flops(threads) / 1e9)) + " GFLOP/s in float");
  }
  return bench::run_suite(chosen.threads, chosen.rounds, bench::least_seconds);
}

}  // namespace

int main(int argc, char** argv) {
  restart_if_openblas_can_do_better(argv);

  // The defaults come first so that the user's flags override them. The runner sizes each turn
  // itself, so Google Benchmark need not search for an iteration count.
  std::string filter = std::string("--benchmark_filter=") + bench::default_filter;
  std::string min_time = "--benchmark_min_time=1e-6";
  std::vector<char*> flags{argv[0], filter.data(), min_time.data()};
  flags.insert(flags.end(), argv + 1, argv + argc);
  int count = static_cast<int>(flags.size());
  flags.push_back(nullptr);
  benchmark::Initialize(&count, flags.data(), [] {
    std::cout << usage << std::flush;
    benchmark::PrintDefaultHelp();
  });

  try {
    return run(parse({flags.begin() + 1, flags.begin() + count})) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {
    std::cerr << "weft_bench: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
