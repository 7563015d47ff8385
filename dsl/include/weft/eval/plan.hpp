// `prepare`: schedules work once, to be run many times.
#pragma once

#include <weft/eval/eval.hpp>
#include <weft/expr/outline.hpp>

namespace weft {

/// Scheduled work with its scratch. It is move-only, runs one call at a time, and keeps alive the
/// tensors that it reads and writes.
class plan {
 public:
  /// A plan that holds no work yet. Running it throws.
  plan() = default;

  /// Use `prepare`.
  plan(detail::program_ptr schedule, std::string tree)
      : schedule_(std::move(schedule)), tree_(std::move(tree)) {}

  /// Reads the inputs and lengths afresh and writes the destinations. weft allocates nothing.
  void run() const { detail::run(schedule()); }

  /// How the plan runs with the present lengths. Writes no destination.
  friend explanation explain(const plan& prepared);

  /// Runs the plan once, and gives its explanation with the time that each stage took.
  friend explanation profile(const plan& prepared);

 private:
  detail::program& schedule() const;

  detail::program_ptr schedule_;
  std::string tree_;
};

explanation explain(const plan& prepared);
explanation profile(const plan& prepared);

/// A plan with tensors of its own for the results.
template <class... Tensors>
struct owning_plan : plan {
  std::tuple<Tensors...> results;
};

namespace detail {
inline namespace WEFT_BUILD {

template <class... Sinks>
plan plan_sinks(const options& settings, purpose use, const Sinks&... sinks) {
  outline drawn;
  (for_each_sink(sinks, [&](const auto& each) { sketch_root(drawn, each.source()); }), ...);
  const auto source = [&](graph& stages) { lower_sinks(stages, sinks...); };
  return {compile(settings, use, source), drawn.to_text()};
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Schedules what `eval` takes, and packs its constants. `into(...)`s give a `plan`; bare
/// expressions give an `owning_plan`.
template <class... Arguments>
auto prepare(const options& settings, const Arguments&... arguments) {
  using namespace detail;
  if constexpr ((holds_sinks<Arguments>() && ...)) {
    return plan_sinks(settings, purpose::run_often, arguments...);
  } else if constexpr (sizeof...(Arguments) == 1 && (record<Arguments> && ...)) {
    return with_members(arguments...,
                        [&](const auto&... each) { return prepare(settings, each...); });
  } else if constexpr (!any_invalid<Arguments...> && (expression<Arguments> && ...) &&
                       none_ragged<Arguments...>) {
    owning_plan<tensor<element_of<Arguments>, Arguments::rank>...> owner{
        {}, {tensor<element_of<Arguments>, Arguments::rank>(arguments.shape())...}};
    static_cast<plan&>(owner) = std::apply(
        [&](auto&... each) { return prepare(settings, sink(each.share(), hold(arguments))...); },
        owner.results);
    return owner;
  } else {
    static_assert(
        any_invalid<Arguments...>,
        "weft::prepare: this is ragged or not an expression; pass expressions or into()s.");
    return plan();
  }
}

template <class... Arguments>
  requires(!detail::starts_with_options<Arguments...>)
auto prepare(const Arguments&... arguments) {
  return weft::prepare(options{}, arguments...);
}

}  // namespace WEFT_BUILD
}  // namespace weft
