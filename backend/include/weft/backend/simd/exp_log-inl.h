// Vector exp and log, and the pieces that the other maths functions share with them.
#if defined(WEFT_EXP_LOG_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_EXP_LOG_INL_H
#undef WEFT_EXP_LOG_INL_H
#else
#define WEFT_EXP_LOG_INL_H
#endif

#include <weft/backend/simd/classify-inl.h>
#include <weft/backend/simd/coefficients.hpp>

#include <hwy/highway.h>

#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `value`, rounded to the lane type, in every lane.
template <class D>
HWY_INLINE hn::Vec<D> splat(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

template <class D>
inline constexpr bool is_float_tag = sizeof(hn::TFromD<D>) == 4;

template <class D>
inline constexpr int fraction_bits = is_float_tag<D> ? 23 : 52;

template <class D>
inline constexpr int exponent_bias = is_float_tag<D> ? 127 : 1023;

/// Adding this to a small number rounds it to an integer, which lands in the low bits of the sum.
template <class D>
inline constexpr double integer_shifter = is_float_tag<D> ? 0x1.8p23 : 0x1.8p52;

/// Below this, exp(x) and even x exp(x) round to zero. Above its negation, exp(x) overflows.
template <class D>
inline constexpr double exp_floor = is_float_tag<D> ? -110 : -760;

/// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
template <class D>
inline constexpr double ln2_head = is_float_tag<D> ? 0x1.62E4p-1 : 0x1.62E42FEEp-1;
template <class D>
inline constexpr double ln2_rest = is_float_tag<D> ? 0x1.7F7D1CF79ABCAp-20 : 0x1.A39EF35793C76p-33;

/// On x86, Min and Max return their second operand if it is NaN. Elsewhere they drop the NaN.
inline constexpr bool min_max_keep_nan = HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128;

/// `x`, raised to `limit` if below it. NaN stays.
template <class D>
HWY_INLINE hn::Vec<D> at_least(D d, hn::Vec<D> x, double limit) {
  if constexpr (min_max_keep_nan) return hn::Max(splat(d, limit), x);
  return hn::IfThenElse(hn::Lt(x, splat(d, limit)), splat(d, limit), x);
}

/// `x`, lowered to `limit` if above it. NaN stays.
template <class D>
HWY_INLINE hn::Vec<D> at_most(D d, hn::Vec<D> x, double limit) {
  if constexpr (min_max_keep_nan) return hn::Min(splat(d, limit), x);
  return hn::IfThenElse(hn::Gt(x, splat(d, limit)), splat(d, limit), x);
}

/// Horner's rule over a table from coefficients.hpp, from the term `First` upwards.
template <class Table, std::size_t First = 0, class D>
HWY_INLINE hn::Vec<D> polynomial(D d, hn::Vec<D> x) {
  constexpr auto& terms = []() -> auto& {
    if constexpr (is_float_tag<D>) {
      return Table::floats;
    } else {
      return Table::doubles;
    }
  }();
  if constexpr (First + 1 == sizeof terms / sizeof terms[0]) {
    return hn::Set(d, terms[First]);
  } else {
    return hn::MulAdd(polynomial<Table, First + 1>(d, x), x, hn::Set(d, terms[First]));
  }
}

/// Rounds `x * factor` to an integer n, which must be a valid exponent, and sets `power` to 2^n.
template <class D>
HWY_INLINE hn::Vec<D> nearest_exponent(D d, hn::Vec<D> x, double factor, hn::Vec<D>& power) {
  const auto shifter = splat(d, integer_shifter<D> + exponent_bias<D>);
  const auto shifted =
      pinned(d, factor == 1 ? hn::Add(x, shifter) : hn::MulAdd(x, splat(d, factor), shifter));
  const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
  power = hn::BitCast(d, hn::ShiftLeft<fraction_bits<D>>(bits));
  return pinned(d, hn::Sub(shifted, shifter));
}

/// Splits exp(x) into exp(r) * scale * scale, with |r| <= ln 2, for |x| <= -exp_floor. Using one
/// power of two twice reaches subnormals and infinity at the cost of a single multiplication.
/// r is the sum of the result, which is exact, and `n * -2 * ln2_rest`.
template <class D>
HWY_INLINE hn::Vec<D> reduce_exp(D d, hn::Vec<D> x, hn::Vec<D>& n, hn::Vec<D>& scale) {
  constexpr double half_log2_e = 0.72134752044448170368;
  n = nearest_exponent(d, x, half_log2_e, scale);
  return pinned(d, hn::MulAdd(n, splat(d, -2 * ln2_head<D>), x));
}

/// exp(r) for |r| <= ln 2.
template <class D>
HWY_INLINE hn::Vec<D> exp_series(D d, hn::Vec<D> r) {
  const auto one = splat(d, 1);
  const auto curve = polynomial<coefficients::exp>(d, r);
  // Without FMA, the last two steps of Horner's rule would round too often for sigmoid's bound.
  const auto series = HWY_NATIVE_FMA ? hn::MulAdd(hn::MulAdd(curve, r, one), r, one)
                                     : hn::Add(pinned(d, hn::MulAdd(hn::Mul(r, r), curve, r)), one);
  return pinned(d, series);
}

/// exp(r) * scale for |r| <= ln 2.
template <class D>
HWY_INLINE hn::Vec<D> exp_of_reduced(D d, hn::Vec<D> r, hn::Vec<D> scale) {
  return pinned(d, hn::Mul(exp_series(d, r), scale));
}

/// Returns exp(x) / scale, a normal number, and sets `scale`. Needs |x| <= -exp_floor.
template <class D>
HWY_INLINE hn::Vec<D> factor_exp(D d, hn::Vec<D> x, hn::Vec<D>& scale) {
  auto n = hn::Zero(d);
  const auto head = reduce_exp(d, x, n, scale);
  return exp_of_reduced(d, hn::MulAdd(n, splat(d, -2 * ln2_rest<D>), head), scale);
}

/// exp(x) for |x| <= -exp_floor.
template <class D>
HWY_INLINE hn::Vec<D> exp_in_range(D d, hn::Vec<D> x) {
  auto scale = hn::Zero(d);
  const auto factor = factor_exp(d, x, scale);
  return hn::Mul(factor, scale);
}

/// e^x, with gradual underflow. Subnormals, which are slow, arise only where the result is one.
template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  return exp_in_range(d, at_most(d, at_least(d, x, exp_floor<D>), -exp_floor<D>));
}

/// Splits a positive finite `x` into (1 + f) * 2^n with 1 + f in [sqrt(1/2), sqrt(2)); returns f.
template <class D>
HWY_INLINE hn::Vec<D> reduce_log(D d, hn::Vec<D> x, hn::Vec<D>& n) {
  const auto subnormal = hn::Lt(x, splat(d, is_float_tag<D> ? 0x1p-126 : 0x1p-1022));
  const auto bits = bits_of(d, hn::IfThenElse(subnormal, hn::Mul(x, splat(d, 0x1p64)), x));
  const auto sqrt_half = bits_of(d, splat(d, 0.70710678118654752440));
  const auto exponent = hn::ShiftRight<fraction_bits<D>>(hn::Sub(bits, sqrt_half));
  // Few targets convert 64-bit integers to reals, so run the shifter trick backwards.
  const auto shifter = splat(d, integer_shifter<D>);
  const auto shifted = hn::BitCast(d, hn::Add(exponent, bits_of(d, shifter)));
  n = pinned(
      d, hn::Sub(shifted, hn::IfThenElse(subnormal, splat(d, integer_shifter<D> + 64), shifter)));
  const auto significand = hn::Sub(bits, hn::ShiftLeft<fraction_bits<D>>(exponent));
  return pinned(d, hn::Sub(hn::BitCast(d, significand), splat(d, 1)));
}

/// log((1 + f) * 2^n) for 1 + f in [sqrt(1/2), sqrt(2)].
template <class D>
HWY_INLINE hn::Vec<D> log_of_reduced(D d, hn::Vec<D> f, hn::Vec<D> n) {
  // log(1 + f) is 2 atanh(s). Writing its first term, 2 s, as f - s f damps the error in s.
  const auto s = hn::Div(f, hn::Add(f, splat(d, 2)));
  const auto square = hn::Mul(s, s);
  const auto excess = hn::NegMulAdd(square, polynomial<coefficients::log>(d, square), f);
  const auto small = pinned(d, hn::NegMulAdd(s, excess, hn::Mul(n, splat(d, ln2_rest<D>))));
  return hn::MulAdd(n, splat(d, ln2_head<D>), pinned(d, hn::Add(f, small)));
}

template <class D>
HWY_INLINE hn::Vec<D> positive_infinity(D d) {
  return hn::BitCast(d, infinity_bits(d));
}

template <class D>
HWY_INLINE hn::Vec<D> quiet_nan(D d) {
  return hn::Or(positive_infinity(d), splat(d, 1.5));
}

/// The natural logarithm: -infinity at either zero and NaN below.
template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  auto n = hn::Zero(d);
  const auto f = reduce_log(d, hn::Abs(x), n);
  auto result = hn::IfThenElse(is_finite(d, x), log_of_reduced(d, f, n), x);
  result = hn::IfThenElse(hn::Eq(x, hn::Zero(d)), hn::Neg(positive_infinity(d)), result);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), quiet_nan(d), result);
}

/// log(1 + x). The second term makes up for the rounding of that sum.
template <class D>
HWY_INLINE hn::Vec<D> log1p(D d, hn::Vec<D> x) {
  const auto one = splat(d, 1);
  const auto sum = pinned(d, hn::Add(x, one));
  const auto lost = pinned(d, hn::Div(hn::Sub(x, pinned(d, hn::Sub(sum, one))), sum));
  return hn::CopySign(hn::Add(pinned(d, log(d, sum)), hn::IfThenElseZero(is_finite(d, lost), lost)),
                      x);
}

/// exp(x) - 1.
template <class D>
HWY_INLINE hn::Vec<D> expm1(D d, hn::Vec<D> x) {
  constexpr double saturation = is_float_tag<D> ? 18 : 40;  // the smaller term no longer shows
  auto n = hn::Zero(d);
  auto scale = hn::Zero(d);
  const auto head = reduce_exp(d, at_most(d, at_least(d, x, -saturation), -exp_floor<D>), n, scale);
  const auto r = pinned(d, hn::MulAdd(n, splat(d, -2 * ln2_rest<D>), head));
  const auto series =
      pinned(d, hn::MulAdd(hn::Mul(r, r), polynomial<coefficients::expm1>(d, r), r));
  const auto power = pinned(d, hn::Mul(scale, scale));
  const auto usual = hn::MulAdd(series, power, pinned(d, hn::Sub(power, splat(d, 1))));
  const auto large = hn::Mul(pinned(d, hn::MulAdd(series, scale, scale)), scale);
  return hn::CopySign(hn::IfThenElse(hn::Gt(x, splat(d, saturation)), large, usual), x);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
