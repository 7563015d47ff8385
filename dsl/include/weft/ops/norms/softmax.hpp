// Softmax along one axis. If `x` is ragged, padding is left out and comes out as 0.
#pragma once

#include <weft/ops/norms/normalize.hpp>

namespace weft {

struct softmax_params {
  int axis = -1;
};

/// Softmax, or with `Log` its logarithm.
template <bool Log>
struct basic_softmax_op {
  static constexpr std::string_view name = Log ? "log_softmax" : "softmax";
  static constexpr bool keeps_padding = !Log;
  static constexpr bool is_pure = true;
  static constexpr bool heeds_padding = true;
  softmax_params parameters;

  template <class X>
  constexpr layout<detail::real_t<X>, X::rank> infer(const X& x) const {
    detail::checked_axis(name, parameters.axis, X::rank);
    return {x.shape()};
  }

  template <class X>
  WEFT_PER_BUILD constexpr auto expand(const X& x) const {
    using namespace detail;
    const grouping groups = groups_for(X::rank);
    const auto shifted = without_padding(x) - summarized<summary::max>(x, groups);
    const auto powers = weft::exp(shifted);
    if constexpr (Log) {
      return masked_like(shifted - summarized<summary::log_sum>(padded_like(powers, x), groups), x);
    } else {
      return masked_like(powers * summarized<summary::inverse_sum>(padded_like(powers, x), groups),
                         x);
    }
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto& y, const auto& x) const {
    using namespace detail;
    const grouping groups = groups_for(x.rank);
    const auto total = [&](const auto& terms) {
      return summarized<summary::sum>(live_like(terms, x), groups);
    };
    if constexpr (Log) {
      return cleared_like(g - times(total(g), exp(y)), g, apart_in(groups));
    } else {
      return cleared_like(times(g - total(times(g, y)), y), g, apart_in(groups));
    }
  }

  constexpr detail::grouping groups_for(std::size_t rank) const {
    detail::grouping groups{detail::dims(static_cast<int>(rank), 1)};
    groups.widths[detail::checked_axis(name, parameters.axis, rank)] = detail::grouping::whole;
    return groups;
  }
};

using softmax_op = basic_softmax_op<false>;
using log_softmax_op = basic_softmax_op<true>;

inline namespace WEFT_BUILD {

template <detail::subject X, detail::given<softmax_params> Parameters = softmax_params>
WEFT_BUILDS auto softmax(const X& x, const Parameters& parameters) {
  WEFT_REQUIRE_REAL("softmax", detail::dense_t<X>)
  WEFT_REQUIRE(rank_of<X> >= 1, "softmax: x needs rank 1 or more; use reshape.")
  return make_node(detail::op_with<softmax_op>(parameters), x);
}

template <detail::subject X, detail::given<softmax_params> Parameters = softmax_params>
WEFT_BUILDS auto log_softmax(const X& x, const Parameters& parameters) {
  WEFT_REQUIRE_REAL("log_softmax", detail::dense_t<X>)
  WEFT_REQUIRE(rank_of<X> >= 1, "log_softmax: x needs rank 1 or more; use reshape.")
  return make_node(detail::op_with<log_softmax_op>(parameters), x);
}

WEFT_AXIS_FORMS(softmax, softmax_params)
WEFT_AXIS_FORMS(log_softmax, softmax_params)

}  // namespace WEFT_BUILD
}  // namespace weft
