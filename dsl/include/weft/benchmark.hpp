// Times expressions and plans with Google Benchmark, which the program must link.
#pragma once

#include <weft/weft.hpp>

#include <benchmark/benchmark.h>

#include <string>

namespace weft {

/// Times `prepared.run()`. The counters `flops` and `bytes_per_second` are rates of the work that
/// `explain` reports, and the label is the instruction set and the number of threads. Give the
/// benchmark `UseRealTime()`, since the CPU time of one thread overstates a threaded run's rates.
inline void measure(::benchmark::State& state, plan& prepared) {
  const explanation report = explain(prepared);
  prepared.run();  // Touches the scratch and wakes the threads before the clock starts.
  for ([[maybe_unused]] auto iteration : state) prepared.run();
  state.counters["flops"] = ::benchmark::Counter(static_cast<double>(report.flops),
                                                 ::benchmark::Counter::kIsIterationInvariantRate);
  state.SetBytesProcessed(static_cast<std::int64_t>(state.iterations()) * report.bytes_moved);
  state.SetLabel(detail::text(report.instruction_set, " x", report.threads));
}

inline namespace WEFT_BUILD {

/// The same for an expression. Its destination and its plan are made before the clock starts.
template <expression E>
void measure(::benchmark::State& state, const E& tree, const options& settings = {}) {
  tensor<element_of<E>, E::rank> out(tree.shape());
  plan prepared = weft::prepare(settings, weft::into(out, tree));
  weft::measure(state, prepared);
}

/// Registers a benchmark of `tree` by the wall clock, and returns it for further settings.
template <expression E>
auto* register_benchmark(const std::string& name, const E& tree, const options& settings = {}) {
  const auto run = [held = detail::hold(tree), settings](::benchmark::State& state) {
    weft::measure(state, held, settings);
  };
  return ::benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime();
}

}  // namespace WEFT_BUILD
}  // namespace weft
