// A rough timer. For figures to publish, use the suite in bench.
#pragma once

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <vector>

namespace example {

/// The median time of `repeats` calls of `work.run()`, which should have run once already.
template <class Work>
double median_milliseconds(Work& work, int repeats) {
  using clock = std::chrono::steady_clock;
  if (repeats < 1) throw std::invalid_argument("--repeats must be at least 1");
  std::vector<double> times;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const clock::time_point start = clock::now();
    work.run();
    times.push_back(std::chrono::duration<double, std::milli>(clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace example
