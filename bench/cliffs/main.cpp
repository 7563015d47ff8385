// The cliff finder: races weft against plain loops on awkward shapes, and lists where it does
// worst.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "cliffs/race.hpp"

namespace cliffs {
namespace {

constexpr double least_ratio = 0.8;

void print(const std::string& title, std::span<const outcome> rows) {
  std::cout << '\n' << title << "\n ratio   weft us  scratch KiB\n" << std::fixed;
  for (const outcome& each : rows) {
    std::cout << std::setprecision(2) << std::setw(6) << each.ratio << std::setprecision(0)
              << std::setw(10) << each.seconds * 1e6 << std::setw(13) << each.scratch_bytes / 1024
              << "  " << each.name << (each.is_right ? "" : "  WRONG") << '\n';
  }
}

void summarize(std::span<const outcome> rows) {
  double logarithms = 0;
  for (const outcome& each : rows) logarithms += std::log(each.ratio);
  const auto is_slow = [](const outcome& each) { return each.ratio < least_ratio; };
  std::cout << std::setprecision(2) << "geometric mean "
            << std::exp(logarithms / static_cast<double>(rows.size())) << "; "
            << std::ranges::count_if(rows, is_slow) << " of " << rows.size() << " under "
            << least_ratio << '\n';
}

/// A race's name ends with its seed, from which `--seed` and `--draws=1` repeat it.
std::vector<outcome> run_all(const std::vector<kind>& kinds, const std::string& filter,
                             unsigned seed, unsigned draws) {
  std::vector<outcome> outcomes;
  for (const kind& each : kinds) {
    if (!each.name.starts_with(filter)) continue;
    for (unsigned draw = seed; draw - seed < draws; ++draw) {
      race next(each.name, draw);
      outcomes.push_back(each.run(next));
      if (draws > 1) outcomes.back().name += ", seed " + std::to_string(draw);
    }
  }
  return outcomes;
}

int run(int count, char** arguments) {
  unsigned seed = 1, draws = 20;
  std::size_t listed = 20;
  std::string filter;
  CLI::App flags(
      "Races weft against plain loops, on one thread. A ratio is the loop's time over weft's.");
  flags.add_option("kind", filter, "Run only the kinds whose names start so");
  flags.add_option("--seed", seed, "The seed of each kind's first shape")->capture_default_str();
  flags.add_option("--draws", draws, "Shapes for each kind")->capture_default_str();
  flags.add_option("--list", listed, "How many of the worst to list")->capture_default_str();
  CLI11_PARSE(flags, count, arguments);

  const std::vector<outcome> fixed = run_all(samples(), filter, seed, 1);
  if (!fixed.empty()) print("Fixed shapes", fixed), summarize(fixed);
  std::vector<kind> kinds = random_kinds();
  std::ranges::copy(vocabulary_kinds(), std::back_inserter(kinds));
  std::vector<outcome> drawn = run_all(kinds, filter, seed, draws);
  if (!drawn.empty()) {
    const std::span worst = std::span(drawn).first(std::min(listed, drawn.size()));
    std::ranges::sort(drawn, std::greater{}, &outcome::scratch_bytes);
    print("Largest scratch", worst.first(std::min<std::size_t>(worst.size(), 3)));
    std::ranges::sort(drawn, {},
                      [](const outcome& each) { return std::pair(each.is_right, each.ratio); });
    print("Worst ratios", worst);
    summarize(drawn);
  }
  if (fixed.empty() && drawn.empty())
    throw std::runtime_error("nothing to run for \"" + filter + '"');
  return std::ranges::all_of(fixed, &outcome::is_right) &&
                 std::ranges::all_of(drawn, &outcome::is_right)
             ? 0
             : 1;
}

}  // namespace
}  // namespace cliffs

int main(int count, char** arguments) try {
  return cliffs::run(count, arguments);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
