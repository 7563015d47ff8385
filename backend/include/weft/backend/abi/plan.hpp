// Schedules a graph of stages and runs it.
#pragma once

#include <weft/backend/abi/array_ref.hpp>
#include <weft/backend/abi/operand.hpp>
#include <weft/explanation.hpp>
#include <weft/options.hpp>

#include <memory>

namespace weft::detail {

class builder;
class plan_body;

/// A borrowed function that adds stages and sinks to a graph.
class graph_source {
 public:
  template <std::invocable<builder&> Function>
  graph_source(const Function& function)
      : function_(&function), call_([](const void* self, builder& into) {
          (*static_cast<const Function*>(self))(into);
        }) {}

  void operator()(builder& into) const { call_(function_, into); }

 private:
  const void* function_;
  void (*call_)(const void*, builder&);
};

struct plan_deleter {
  void operator()(plan_body* finished) const;
};
using plan_ptr = std::unique_ptr<plan_body, plan_deleter>;

enum class purpose {
  run_once,
  run_again,  ///< Scheduled as `run_once`, but kept, with no hold on any tensor
  run_often,  ///< Constants are packed ahead
  explain,    ///< Scheduled as `run_often`, but only the checks get memory and can run
};

plan_ptr make_plan(const options& settings, purpose use, graph_source source);

/// Returns whether the plan was so small that keeping it would pay.
bool run_once(const options& settings, graph_source source);
void run(plan_body& body);

/// Memory that a plan is to use from now on.
struct replacement {
  array_ref memory;
  std::shared_ptr<const void> owner;
  bool is_writable;
};

void rebind(plan_body& body, const array_ref& old, const replacement& other);

/// Reads and checks lengths, so as to count the work, and writes no destination.
explanation explain(plan_body& body);

/// Runs once and times each stage.
explanation profile(plan_body& body);

/// The position in `explanation::passes` of the pass that computes `x`, or -1 if none does.
int pass_of(const plan_body& body, value_id x);

}  // namespace weft::detail
