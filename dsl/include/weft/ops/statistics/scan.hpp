// Running totals along one axis. If the operand is ragged, padding is left out and comes out as 0.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/ops/padding/padding.hpp>

#include <optional>

namespace weft {

struct scan_params {
  int axis = -1;
  bool exclusive = false;  ///< Each result leaves out its own element
  bool reverse = false;    ///< From the last live element to the first
};

template <detail::scan_rule Rule>
struct basic_scan_op {
  static constexpr std::string_view name =
      std::array{"cumsum", "cumprod", "linear_scan"}[static_cast<std::size_t>(Rule)];
  static constexpr std::string_view needs =
      "the axis must exist, and any factors broadcast to the terms";
  scan_params parameters;

  /// A linear scan's factors follow its terms.
  template <class X, class... Factors>
  constexpr auto infer(const X& x, const Factors&... factors) const {
    using namespace detail;
    checked_axis(name, parameters.axis, X::rank);
    if (!(stretches_to(factors.shape(), x.shape()) && ...))
      fail(name, "a of shape ", factors.shape()..., " does not broadcast to b of shape ",
           x.shape());
    using T = typename promotion<typing::arithmetic, X, Factors...>::operand_type;
    return layout<std::conditional_t<real_element<T>, T, total_t<T>>, X::rank>{x.shape()};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context,
                                       const detail::padded_operand& x,
                                       const std::optional<detail::operand>& factors = {}) const {
    using namespace detail;
    const padded_operand terms = add_conversion(context.into, x, context.type);
    const operand second =
        factors ? broadcast(add_conversion(context.into, *factors, context.type), x.shape)
                : operand(terms);
    const int axis = checked_axis(name, parameters.axis, context.shape.size());
    return add_scan(context.into, terms, second,
                    {Rule, axis, parameters.exclusive, parameters.reverse}, statistic_for,
                    summary::sum);
  }

  /// Each scan is `h[t] = a[t] * h[t - 1] + b[t]`. The gradient by `h` is a scan the other way.
  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto&... factors) const {
    using namespace detail;
    const int axis = checked_axis(name, parameters.axis, x.rank);
    axis_moves moves = parameters.reverse ? same_axes.without(axis) : same_axes;
    moves.not_samples = axis;
    const auto live = [&](const auto& terms) { return known_like(live_like(terms, x), g, moves); };
    [[maybe_unused]] const auto by_state = [&](const auto& a) {
      const basic_scan_op<scan_rule::linear> back{{axis, true, !parameters.reverse}};
      return where(parameters.exclusive, 0, g) +
             make_node(back, live(where(parameters.exclusive, g, times(g, a))), a);
    };
    [[maybe_unused]] const basic_scan_op earlier{{axis, true, parameters.reverse}};
    if constexpr (Rule == scan_rule::sum) {
      return known_like(
          make_node(basic_scan_op{{axis, parameters.exclusive, !parameters.reverse}}, live(g)), g,
          moves);
    } else if constexpr (Rule == scan_rule::product) {
      return cleared_like(times(by_state(x), make_node(earlier, x)), g, moves);
    } else {
      const auto by_terms = cleared_like(cleared_like(by_state(factors...), x), g, moves);
      return std::tuple{by_terms, times(by_terms, make_node(earlier, x, factors...))};
    }
  }
};

using cumsum_op = basic_scan_op<detail::scan_rule::sum>;
using cumprod_op = basic_scan_op<detail::scan_rule::product>;
using linear_scan_op = basic_scan_op<detail::scan_rule::linear>;

inline namespace WEFT_BUILD {

/// Running sums, carried in double or in 64-bit integers.
template <detail::subject X, detail::given<scan_params> Parameters = scan_params>
WEFT_BUILDS auto cumsum(const X& x, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("cumsum", detail::dense_t<X>)
  WEFT_REQUIRE(rank_of<X> >= 1, "cumsum: x needs rank 1 or more; use reshape.")
  return make_node(detail::op_with<cumsum_op>(parameters), x);
}

WEFT_AXIS_FORMS(cumsum, scan_params)

/// Running products, carried in double or in 64-bit integers.
template <detail::subject X, detail::given<scan_params> Parameters = scan_params>
WEFT_BUILDS auto cumprod(const X& x, const Parameters& parameters) {
  WEFT_REQUIRE_OPERANDS("cumprod", detail::dense_t<X>)
  WEFT_REQUIRE(rank_of<X> >= 1, "cumprod: x needs rank 1 or more; use reshape.")
  return make_node(detail::op_with<cumprod_op>(parameters), x);
}

WEFT_AXIS_FORMS(cumprod, scan_params)

/// `h[t] = a[t] * h[t - 1] + b[t]`, from 0. `a` broadcasts, and may be a number; `b` may be ragged.
template <class A, detail::subject B, detail::given<scan_params> Parameters = scan_params>
WEFT_BUILDS auto linear_scan(const A& a, const B& b, const Parameters& parameters) {
  WEFT_REQUIRE_REAL("linear_scan", A, detail::dense_t<B>)
  WEFT_REQUIRE(rank_of<B> >= std::max<std::size_t>(rank_of<A>, 1),
               "linear_scan: b needs rank 1 or more, and no less than a; use broadcast_to.")
  return make_node(detail::op_with<linear_scan_op>(parameters), b,
                   detail::hold_as<detail::real_t<A, B>>("linear_scan", a));
}

template <detail::subject B, detail::given<scan_params> Parameters = scan_params>
WEFT_BUILDS auto linear_scan(const B& b, const Parameters& parameters) {
  return WEFT_ADAPT(linear_scan, b, parameters);
}

/// A number can only be `a`, so this adaptor waits for `b`.
template <number A, detail::given<scan_params> Parameters = scan_params>
WEFT_BUILDS auto linear_scan(const A& a, const Parameters& parameters) {
  return adaptor([a, parameters](const auto& b) { return weft::linear_scan(a, b, parameters); });
}

WEFT_DEFAULT_PARAMETERS(linear_scan, scan_params, 2)

}  // namespace WEFT_BUILD
}  // namespace weft
