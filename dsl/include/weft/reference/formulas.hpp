// What each elementwise op makes of one element: its textbook formula.
#pragma once

#include <weft/ops/elementwise/tags.hpp>

#include <cmath>
#include <numbers>

namespace weft::detail::plain {

/// `x * gate`, except that a closed gate stops infinity too.
inline double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

template <class T>
T smaller(T a, std::type_identity_t<T> b) {
  return a <= b || std::isnan(static_cast<double>(a)) ? a : b;
}

template <class T>
T larger(T a, std::type_identity_t<T> b) {
  return a >= b || std::isnan(static_cast<double>(a)) ? a : b;
}

/// A rounding, which leaves integers as they are.
template <class T>
T if_real([[maybe_unused]] double (*rounding)(double), T x) {
  if constexpr (std::floating_point<T>) return rounding(x);
  return x;
}

/// The remainder with the divisor's sign.
template <class T>
T modulo(T x, T y) {
  T rest = 0;
  if constexpr (std::floating_point<T>) {
    rest = std::fmod(x, y);
  } else if (y != 0) {
    rest = x % y;
  }
  return rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
}

#define WEFT_OP(function, rule, cost, operands, vector, textbook, ...) \
  auto formula(function##_op, WEFT_UNWRAP operands) { return textbook; }
#include <weft/ops/elementwise/table.inc>

/// The type in which a formula on integers gives the right low bits: it wraps, or has the room.
__extension__ template <class T>
using exact_t = std::conditional_t<std::same_as<T, std::uint64_t>, T, __int128>;

}  // namespace weft::detail::plain
