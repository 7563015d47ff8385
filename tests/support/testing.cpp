// The parts of the test support that need compiling only once.
#include "support/testing.hpp"

#include "runtime/binding.hpp"
#include "support/verify.hpp"

#include <random>
#include <thread>

namespace weft::test {
namespace {

/// A thread for each task: slow, but plain enough for ThreadSanitizer to follow.
void run_on_plain_threads(int count, const std::function<void(int)>& task) {
  std::vector<std::jthread> threads;
  for (int index = 1; index < count; ++index) threads.emplace_back(task, index);
  task(0);
}

const bool set_up = [] {
  detail::poison_scratch = true;
  detail::after_each_step = verify;
  restore_executor();
  return true;
}();

}  // namespace

void restore_executor() {
  set_executor({});
  const tensor<float, 1> probe({64});
  const bool has_threads = explain({.threads = 2}, broadcast_to(probe, {1 << 16, 64})).threads > 1;
  if (!has_threads) set_executor(run_on_plain_threads);
}

std::vector<double> random_values(index_t count, unsigned seed, double low, double high) {
  std::mt19937 engine(seed);
  std::vector<double> values(static_cast<std::size_t>(count));
  for (double& value : values)
    value = low + (high - low) * (static_cast<double>(engine()) * 0x1p-32);
  return values;
}

const std::vector<options>& every_mode() {
  static const std::vector<options> modes = [] {
    std::vector<options> all;
    for (const std::string& name : instruction_sets()) {
      all.push_back({.instruction_set = name});
      all.push_back({.threads = 1, .fuse = false, .instruction_set = name});
      all.push_back({.threads = 3, .tile_bytes = 1, .instruction_set = name});
    }
    return all;
  }();
  return modes;
}

std::string describe(const options& mode) {
  return detail::text(mode.instruction_set, mode.fuse ? ", fused" : ", unfused", ", threads ",
                      mode.threads, ", tile_bytes ", mode.tile_bytes);
}

void check_close(const std::vector<double>& actual, const std::vector<double>& expected,
                 double tolerance) {
  REQUIRE(actual.size() == expected.size());
  const auto close = [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
  };
  const auto [got, wanted] = std::mismatch(actual.begin(), actual.end(), expected.begin(), close);
  const bool all_close = got == actual.end();
  INFO((all_close
            ? ""
            : detail::text("element ", got - actual.begin(), " is ", *got, ", not ", *wanted)));
  CHECK(all_close);
}

}  // namespace weft::test
