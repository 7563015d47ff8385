// `prepare`: schedules work once, to be run many times.
#pragma once

#include <weft/eval/eval.hpp>
#include <weft/expr/outline.hpp>

namespace weft {

namespace detail {

/// A tensor or a `tensor_view`.
template <class X>
concept stored = is_tensor<std::remove_cvref_t<X>> || is_tensor_view<std::remove_cvref_t<X>>;

}  // namespace detail

/// Scheduled work with its scratch. It is move-only, runs one call at a time, and keeps alive the
/// tensors that it reads and writes.
class plan {
 public:
  /// A plan that holds no work yet. Running it throws.
  plan() = default;

  /// Use `prepare`.
  plan(detail::plan_ptr body, std::string tree) : body_(std::move(body)), tree_(std::move(tree)) {}

  /// Reads the inputs and lengths afresh and writes the destinations. weft allocates nothing.
  void run() const { detail::run(body()); }

  /// From now on, what the plan read or wrote in `x`, or in a view of it, is in `other`. The two
  /// have the same shape and strides. It allocates nothing and keeps the schedule. It throws, and
  /// changes nothing, if the plan does not use `x`, if `x` is constant, or if `other` would overlap
  /// other memory of the plan in a way that needs another schedule.
  template <detail::stored Old, detail::stored Other>
    requires(std::same_as<element_of<Old>, element_of<Other>> && rank_of<Old> == rank_of<Other>)
  WEFT_PER_BUILD void rebind(const Old& x, Other&& other) {
    const auto memory = detail::hold_writable(std::forward<Other>(other));
    detail::rebind(body(), detail::erase(detail::hold(x)),
                   {detail::erase(memory), memory.owner(),
                    detail::is_writable<std::remove_const_t<decltype(memory)>>});
  }

  /// How the plan runs with the present lengths. Writes no destination.
  friend explanation explain(const plan& prepared);

  /// Runs the plan once, and gives its explanation with the time that each stage took.
  friend explanation profile(const plan& prepared);

 private:
  detail::plan_body& body() const;

  detail::plan_ptr body_;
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
std::string printed_sources(const Sinks&... sinks) {
  outline drawn;
  (for_each_sink(sinks, [&](const auto& each) { sketch_root(drawn, each.source()); }), ...);
  return drawn.to_text();
}

template <class... Sinks>
plan plan_sinks(const options& settings, purpose use, const Sinks&... sinks) {
  std::string tree = printed_sources(sinks...);
  const auto source = [&](builder& into) { lower_sinks(into, sinks...); };
  return {make_plan(settings, use, source), std::move(tree)};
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
