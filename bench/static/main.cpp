// Races weft's static extents against rivals with constant extents, on one thread.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <map>
#include <random>
#include <weft/tensor/tensor.hpp>

#include "harness/timing.hpp"
#include "static/workloads.hpp"

namespace tiny {
namespace {

constexpr double turn_seconds = 0.004;
constexpr float tolerance = 1e-4F;
constexpr int live_rows = 5;

/// Room for the largest operand, and a gap that keeps the operands in different cache sets.
constexpr long most_elements = 3'000'000, gap = 208;

struct contender {
  std::string name;
  kernel run;
  double seconds = INFINITY;
};

class arena {
 public:
  arena() {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> spread(-0.4F, 0.4F);
    std::ranges::generate(values_, [&] { return spread(random); });
  }

  operands for_workload(const std::string& name) {
    operands p{out_.data(), {}, &live_rows, name.starts_with("points") ? 1'000'000 : 20'000};
    long place = 0;
    for (const float*& input : p.in) {
      input = values_.data() + place;
      place += most_elements + gap;
    }
    return p;
  }

  /// The output after one call, from a state that is the same each time.
  weft::tensor<float, 1> answer(kernel run, const operands& p) {
    std::copy_n(values_.begin() + 1, most_elements, out_.begin());
    run(p);
    return out_;
  }

 private:
  weft::tensor<float, 1> values_{weft::shape_t<1>{7 * (most_elements + gap)}};
  weft::tensor<float, 1> out_{weft::shape_t<1>{most_elements}};
};

std::vector<contender> contenders_for(const entry& own) {
  std::vector<contender> all{{"weft", own.run}};
  const auto add = [&](const std::string& name, const std::vector<entry>& entries) {
    for (const entry& each : entries) {
      if (each.workload == own.workload) all.push_back({name, each.run});
    }
  };
  add("loops", with_loops());
  add("Eigen", with_eigen());
  add("LIBXSMM", with_libxsmm());
  add("plan", with_a_plan());
  return all;
}

/// Prints a row of the table, and returns whether every contender agrees with the plain loops.
bool race(arena& memory, const entry& own, int rounds) {
  std::vector<contender> all = contenders_for(own);
  const operands p = memory.for_workload(own.workload);
  const auto expected = memory.answer(all.at(1).run, p);
  bool is_right = true;
  for (const contender& each : all) {
    if (std::ranges::equal(memory.answer(each.run, p), expected,
                           [](float a, float b) { return std::abs(a - b) <= tolerance; }))
      continue;
    std::cout << own.workload << ": " << each.name << " is WRONG\n";
    is_right = false;
  }
  // One reading of the clock takes as long as the shortest calls.
  const int calls = bench::time_calls([&] { own.run(p); }, turn_seconds) < 1e-5 ? 256 : 1;
  for (int round = 0; round < rounds; ++round) {
    for (contender& each : all) {
      const auto repeat = [&, run = each.run] {
        for (int call = 0; call < calls; ++call) run(p);
      };
      // Noise only ever slows a turn, so the best is the truest.
      each.seconds = std::min(each.seconds, bench::time_calls(repeat, turn_seconds) / calls);
    }
  }
  std::map<std::string, double> ratios;
  for (const contender& each : std::span(all).subspan(1)) {
    double& ratio = ratios.try_emplace(each.name, INFINITY).first->second;
    ratio = std::min(ratio, each.seconds / all[0].seconds);
  }
  std::cout << std::left << std::setw(16) << own.workload << std::right << std::fixed
            << std::setprecision(0) << std::setw(9) << all[0].seconds * 1e9 << " ns"
            << std::setprecision(2);
  for (const auto& [name, ratio] : ratios) std::cout << "  " << name << ' ' << ratio;
  std::cout << '\n';
  return is_right;
}

int run(int count, char** arguments) {
  std::string filter;
  int rounds = 21;
  CLI::App flags("Races static extents on one thread. A ratio is the rival's time over weft's.");
  flags.add_option("workload", filter, "Run only the workloads whose names start so");
  flags.add_option("--rounds", rounds, "Turns that each contender takes")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  CLI11_PARSE(flags, count, arguments);

  arena memory;
  int raced = 0, wrong = 0;
  for (const entry& each : with_weft()) {
    if (!each.workload.starts_with(filter)) continue;
    ++raced;
    wrong += race(memory, each, rounds) ? 0 : 1;
  }
  if (raced == 0) throw std::runtime_error("nothing to run for \"" + filter + '"');
  return wrong == 0 ? 0 : 1;
}

}  // namespace
}  // namespace tiny

int main(int count, char** arguments) try {
  return tiny::run(count, arguments);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
