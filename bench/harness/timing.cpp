// Clocks, and watching worker threads through /proc.
#include "harness/timing.hpp"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace bench {
namespace {

using clock = std::chrono::steady_clock;

constexpr const char* thread_directory = "/proc/self/task";

/// Longer than any pool spins by default.
constexpr std::chrono::milliseconds longest_spin{250};

int running_threads() {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator(thread_directory)) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    if (status.find(") R ") != std::string::npos) ++count;
  }
  return count;
}

}  // namespace

double time_calls(const action& run, double seconds) {
  const auto start = clock::now();
  for (index_t calls = 0;;) {
    // Growing batches keep the clock's own cost out of short calls.
    const index_t batch = 1 + calls / 4;
    for (index_t i = 0; i < batch; ++i) run();
    calls += batch;
    const double elapsed = std::chrono::duration<double>(clock::now() - start).count();
    if (elapsed >= seconds) return elapsed / static_cast<double>(calls);
  }
}

void wait_for_idle_workers() {
  const auto deadline = clock::now() + longest_spin;
  if (!std::filesystem::exists(thread_directory)) return std::this_thread::sleep_until(deadline);
  while (running_threads() > 1 && clock::now() < deadline) std::this_thread::yield();
}

double seconds_queued() {
  double total = 0;
  std::error_code absent;
  for (const auto& thread : std::filesystem::directory_iterator(thread_directory, absent)) {
    double running = 0, queued = 0;
    std::ifstream(thread.path() / "schedstat") >> running >> queued;
    total += queued * 1e-9;
  }
  return total;
}

}  // namespace bench
