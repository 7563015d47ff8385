// The rules of the built-in elementwise ops, from their table.
#pragma once

#include <weft/ops/elementwise/custom.hpp>

#include <numbers>

namespace weft::detail {

/// The argument of the sigmoid in `gelu_tanh` starts with this slope: 2 sqrt(2 / pi).
inline constexpr double tanh_gate = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

inline namespace WEFT_BUILD {

/// The derivative of `x * gate`, where the gate is the sigmoid of something with this `slope`.
auto gated_slope(const auto& x, const auto& gate, const auto& slope) {
  return weft::traced([](auto open, auto reach) { return open + times(open * (1 - open), reach); })(
      gate, x * slope);
}

// NOLINTBEGIN(misc-unused-parameters,performance-unnecessary-value-param)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-but-set-parameter"
#define WEFT_VJP(function, operands, ...)                                                     \
  auto elementwise_vjp(function##_op, const auto& g, const auto& out, WEFT_UNWRAP operands) { \
    return std::make_tuple(__VA_ARGS__);                                                      \
  }
#include <weft/ops/elementwise/table.inc>
#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters,performance-unnecessary-value-param)

}  // namespace WEFT_BUILD
}  // namespace weft::detail
