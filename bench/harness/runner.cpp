// Each round of each contender is registered as a benchmark of its own, under a repeated name.
// Google Benchmark's own interleaving shuffles the whole suite, which would need all data at once.
#include "harness/runner.hpp"

#include "harness/progress.hpp"
#include "harness/timing.hpp"

#include <benchmark/benchmark.h>

#include <iostream>
#include <map>
#include <optional>

namespace bench {
namespace {

/// Enough to wake the contender's workers and refill the caches.
constexpr double warm_up_seconds = 0.005;
/// Many short turns resist a noisy machine better than a few long ones.
constexpr double turn_seconds = 0.02;
/// A call this long dwarfs what a warm-up would save it.
constexpr double long_call_seconds = 0.05;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// weft as it is, or without one of its mechanisms.
bool is_subject(const std::string& name) {
  return name == "weft" || name.starts_with("weft_without_");
}

bool is_rival(const goal& aim, const std::string& name) {
  return !is_subject(name) &&
         (aim.against.empty() ? !contains(aim.beside, name) : contains(aim.against, name));
}

/// One contender on one workload.
struct turn {
  const workload* task;
  const contender* player;
  int threads;

  std::string heat() const { return task->name + "/threads:" + std::to_string(threads); }
  std::string name() const { return heat() + "/" + player->name; }
};

/// Takes the turns, keeping only the present workload's data and jobs.
class referee {
 public:
  explicit referee(roofline limit) : limit_(limit) {}

  void take(const turn& next, benchmark::State& state) {
    next.player->announce(true);
    time(next, state);
    next.player->announce(false);
  }

  bool all_right() const { return all_right_; }

 private:
  void time(const turn& next, benchmark::State& state) {
    prepared& ready = prepare(next);
    if (ready.error) return state.SkipWithError(ready.error->c_str());

    const action& run = ready.solver.run;
    wait_for_idle_workers();
    if (ready.seconds < long_call_seconds) ready.seconds = time_calls(run, warm_up_seconds);
    const auto batch = static_cast<index_t>(std::ceil(turn_seconds / ready.seconds));
    const double queued_before = seconds_queued();
    while (state.KeepRunningBatch(batch)) {
      for (index_t i = 0; i < batch; ++i) run();
    }
    state.counters["queued_seconds"] = {seconds_queued() - queued_before,
                                        benchmark::Counter::kAvgIterations};
    annotate(next, ready.solver, state);
  }

  struct prepared {
    job solver;
    double seconds = 0;
    std::optional<std::string> error;
  };

  prepared& prepare(const turn& next) {
    if (next.task != task_ || next.threads != threads_) jobs_.clear();
    if (next.task != task_) data_.reset();
    task_ = next.task;
    threads_ = next.threads;

    const auto [place, is_new] = jobs_.try_emplace(next.player);
    prepared& ready = place->second;
    if (!is_new) return ready;
    try {
      if (!data_) {
        data_ = task_->make();
        memory_ = live_buffers();
      }
      ready.solver = next.player->prepare(*data_, threads_);
      data_->check([&] { ready.seconds = time_calls(ready.solver.run, 0); });
    } catch (const std::exception& error) {
      std::cerr << "FAILED " << next.name() << ": " << error.what() << '\n';
      ready.error = error.what();
      all_right_ = false;
    }
    return ready;
  }

  void annotate(const turn& taken, const job& solver, benchmark::State& state) const {
    state.SetLabel(solver.label);
    state.counters["target"] = task_->aim.target;
    state.counters["rival"] = is_rival(task_->aim, taken.player->name);
    if (taken.player->name != "weft" || solver.work.bytes == 0) return;
    state.counters["flops"] = solver.work.flops;
    state.counters["bytes"] = solver.work.bytes;
    state.counters["scratch_bytes"] = solver.work.scratch_bytes;
    state.counters["roofline_seconds"] =
        limit_(solver.work, data_->element_bytes(), memory_, threads_);
  }

  roofline limit_;
  const workload* task_ = nullptr;
  int threads_ = 0;
  std::unique_ptr<problem> data_;
  std::vector<memory_span> memory_;  ///< Of `data_`
  std::map<const contender*, prepared> jobs_;
  bool all_right_ = true;
};

std::vector<turn> line_up(const workload& task, int threads) {
  std::vector<turn> turns;
  for (const contender& player : contenders()) {
    const bool plays = is_subject(player.name) || is_rival(task.aim, player.name) ||
                       contains(task.aim.beside, player.name);
    if (player.kind == task.kind && plays) turns.push_back({&task, &player, threads});
  }
  return turns;
}

}  // namespace

bool check_answers(const std::set<int>& thread_counts) {
  int passed = 0;
  int failed = 0;
  for (const workload& task : workloads()) {
    const std::unique_ptr<problem> data = task.make_small();
    for (const int threads : thread_counts) {
      for (const turn& next : line_up(task, threads)) {
        try {
          next.player->announce(true);
          data->check(next.player->prepare(*data, threads).run);
          next.player->announce(false);
          ++passed;
        } catch (const std::exception& error) {
          std::cerr << "FAILED " << next.name() << ": " << error.what() << '\n';
          ++failed;
        }
      }
    }
  }
  std::cout << "answers: " << passed << " passed, " << failed << " failed\n";
  return passed > 0 && failed == 0;
}

bool run_suite(const std::set<int>& thread_counts, int rounds, roofline limit) {
  referee judge(limit);
  progress display(benchmark::GetBenchmarkFilter());
  for (const workload& task : workloads()) {
    for (const int threads : thread_counts) {
      std::vector<turn> turns = line_up(task, threads);
      for (int round = 0; round < rounds && !turns.empty(); ++round) {
        for (const turn& next : turns) {
          display.expect(next.name());
          benchmark::RegisterBenchmark(next.name().c_str(), [&judge, next](auto& state) {
            judge.take(next, state);
          })->Unit(benchmark::kMicrosecond);
        }
        std::ranges::rotate(turns, turns.begin() + 1);
      }
    }
  }
  return benchmark::RunSpecifiedBenchmarks(&display) > 0 && judge.all_right();
}

}  // namespace bench
