// `prepare`: schedules work once, to be run many times.
#pragma once

#include <weft/eval.hpp>
#include <weft/outline.hpp>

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
  void run() { detail::run(schedule()); }

  /// How the plan runs with the present lengths. Writes no destination.
  friend explanation explain(const plan& prepared);

  /// Runs the plan once, and gives its explanation with the time that each stage took.
  friend explanation profile(plan& prepared);

 private:
  detail::program& schedule() const;

  detail::program_ptr schedule_;
  std::string tree_;
};

explanation explain(const plan& prepared);
explanation profile(plan& prepared);

inline namespace WEFT_BUILD {

/// Plans `into(...)`s, or ranges and tuples of them, and packs their constants.
template <class... Sinks>
plan prepare(const options& settings, const Sinks&... sinks) {
  using namespace detail;
  constexpr bool all_sinks = (holds_sinks<Sinks>() && ...);
  static_assert(all_sinks || any_invalid<Sinks...>,
                "weft::prepare: a plan needs destinations; wrap each expression in into().");
  if constexpr (all_sinks) {
    outline drawn;
    (for_each_sink(sinks, [&](const auto& each) { sketch_root(drawn, each.source()); }), ...);
    return {compile(settings, purpose::run_often,
                    [&](graph& stages) { lower_sinks(stages, sinks...); }),
            drawn.to_text()};
  } else {
    return {};
  }
}

template <class... Sinks>
  requires(!detail::starts_with_options<Sinks...>)
plan prepare(const Sinks&... sinks) {
  return weft::prepare(options{}, sinks...);
}

}  // namespace WEFT_BUILD
}  // namespace weft
