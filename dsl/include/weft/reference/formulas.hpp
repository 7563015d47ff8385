// What each elementwise op makes of one element: its textbook formula, in double.
#pragma once

#include <weft/backend/abi/elementwise_op.hpp>

#include <cmath>
#include <numbers>

namespace weft::detail::plain {

/// `x * gate`, except that a closed gate stops infinity too.
inline double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

inline double formula(add_op, double a, double b) { return a + b; }
inline double formula(subtract_op, double a, double b) { return a - b; }
inline double formula(multiply_op, double a, double b) { return a * b; }
inline double formula(divide_op, double a, double b) { return a / b; }
inline double formula(negative_op, double x) { return -x; }
inline double formula(abs_op, double x) { return std::abs(x); }
inline double formula(minimum_op, double a, double b) { return a < b || std::isnan(a) ? a : b; }
inline double formula(maximum_op, double a, double b) { return a > b || std::isnan(a) ? a : b; }
inline double formula(relu_op, double x) { return x < 0 ? 0 : x; }
inline double formula(clamp_op, double x, double low, double high) {
  return formula(minimum_op{}, formula(maximum_op{}, x, low), high);
}

inline double formula(equal_op, double a, double b) { return a == b; }
inline double formula(not_equal_op, double a, double b) { return a != b; }
inline double formula(less_op, double a, double b) { return a < b; }
inline double formula(less_equal_op, double a, double b) { return a <= b; }
inline double formula(greater_op, double a, double b) { return a > b; }
inline double formula(greater_equal_op, double a, double b) { return a >= b; }
inline double formula(logical_and_op, double a, double b) { return a != 0 && b != 0; }
inline double formula(logical_or_op, double a, double b) { return a != 0 || b != 0; }
inline double formula(logical_not_op, double x) { return x == 0; }
inline double formula(where_op, double chooses, double a, double b) { return chooses != 0 ? a : b; }
inline double formula(isnan_op, double x) { return std::isnan(x); }
inline double formula(isinf_op, double x) { return std::isinf(x); }
inline double formula(isfinite_op, double x) { return std::isfinite(x); }

inline double formula(sqrt_op, double x) { return std::sqrt(x); }
inline double formula(rsqrt_op, double x) { return 1 / std::sqrt(x); }
inline double formula(exp_op, double x) { return std::exp(x); }
inline double formula(log_op, double x) { return std::log(x); }
inline double formula(pow_op, double x, double y) { return std::pow(x, y); }
inline double formula(tanh_op, double x) { return std::tanh(x); }
inline double formula(erf_op, double x) { return std::erf(x); }
inline double formula(sigmoid_op, double x) { return 1 / (1 + std::exp(-x)); }
inline double formula(silu_op, double x) { return gated(x, formula(sigmoid_op{}, x)); }
inline double formula(softplus_op, double x) {
  return formula(relu_op{}, x) + std::log1p(std::exp(-std::abs(x)));
}
inline double formula(gelu_op, double x) {
  return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2);
}
inline double formula(gelu_tanh_op, double x) {
  const double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return gated(x, formula(sigmoid_op{}, 2 * inner));  // (1 + tanh) / 2, which cannot cancel
}
inline double formula(standardize_op, double x, double centre, double scale, double offset) {
  return (x - centre) * scale + offset;
}

/// The ops that can overflow an integer, on its two's complement.
inline std::uint64_t wrapping(add_op, std::uint64_t a, std::uint64_t b) { return a + b; }
inline std::uint64_t wrapping(subtract_op, std::uint64_t a, std::uint64_t b) { return a - b; }
inline std::uint64_t wrapping(multiply_op, std::uint64_t a, std::uint64_t b) { return a * b; }
inline std::uint64_t wrapping(negative_op, std::uint64_t x) { return -x; }
inline std::uint64_t wrapping(abs_op, std::uint64_t x) { return x >> 63 != 0 ? -x : x; }

}  // namespace weft::detail::plain
