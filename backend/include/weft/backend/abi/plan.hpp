// Schedules a graph of stages and runs it.
#pragma once

#include <weft/backend/abi/operand.hpp>
#include <weft/explanation.hpp>
#include <weft/options.hpp>

#include <memory>

namespace weft::detail {

class graph;
class program;

/// A borrowed function that adds stages and sinks to a graph.
class graph_source {
 public:
  template <std::invocable<graph&> Function>
  graph_source(const Function& function)
      : function_(&function), call_([](const void* self, graph& stages) {
          (*static_cast<const Function*>(self))(stages);
        }) {}

  void operator()(graph& stages) const { call_(function_, stages); }

 private:
  const void* function_;
  void (*call_)(const void*, graph&);
};

struct program_deleter {
  void operator()(program* finished) const;
};
using program_ptr = std::unique_ptr<program, program_deleter>;

enum class purpose {
  run_once,
  run_often,  ///< Constants are packed ahead
  explain,    ///< As `run_often`, but only checks run, and only what they need is packed
};

program_ptr compile(const options& settings, purpose use, graph_source source);
void run_once(const options& settings, graph_source source);
void run(program& schedule);

/// Reads and checks lengths, so as to count the work, and writes no destination.
explanation explain(program& schedule);

/// Runs once and times each stage.
explanation profile(program& schedule);

/// The position in `explanation::passes` of the pass that computes `x`, or -1 for an input.
int pass_of(const program& schedule, value_id x);

/// For tests: whether the next run will start by repeating the kernel calls of the last.
bool has_recording(const program& schedule);

/// For tests: scratch starts as NaN, in a heap block of its exact size that sanitizers can guard.
void poison_scratch(bool enabled);

}  // namespace weft::detail
