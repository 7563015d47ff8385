// Vector maths for float and double: the activations here, and through the includes all the
// rest. docs/accuracy.md gives the error bounds.
#if defined(WEFT_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MATH_INL_H
#undef WEFT_MATH_INL_H
#else
#define WEFT_MATH_INL_H
#endif

#include <weft/backend/simd/classify-inl.h>
#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/simd/exp_log-inl.h>
#include <weft/backend/simd/pow-inl.h>
#include <weft/backend/simd/rounding-inl.h>
#include <weft/backend/simd/trigonometry-inl.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> negated([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (std::is_unsigned_v<hn::TFromD<D>>) {
    return hn::Sub(hn::Zero(d), x);
  } else {
    return hn::Neg(x);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> magnitude(D, hn::Vec<D> x) {
  if constexpr (std::is_unsigned_v<hn::TFromD<D>>) {
    return x;
  } else {
    return hn::Abs(x);
  }
}

/// `d` must have no more lanes than a vector of doubles.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> pow_in_double(D d, hn::Vec<D> x, hn::Vec<D> y) {
  return convert<T, double>(
      d, pow<T>(hn::Rebind<double, D>(), convert<double, T>(d, x), convert<double, T>(d, y)));
}

/// -|x|, no lower than `floor`. NaN stays.
template <class D>
HWY_INLINE hn::Vec<D> negated_magnitude(D d, hn::Vec<D> x, double floor = exp_floor<D>) {
  return at_least(d, hn::Or(x, hn::SignBit(d)), floor);
}

/// Past this, 1 + exp(-x) rounds to 1.
template <class D>
inline constexpr double sigmoid_saturation = is_float_tag<D> ? 18 : 40;

/// sigmoid(Factor * x), for a power of two that keeps it within the saturation. With exp as a
/// ratio, one division serves both, and few steps wait for each other.
template <int Factor = 1, class D>
HWY_INLINE hn::Vec<D> sigmoid_in_range(D d, hn::Vec<D> x) {
  constexpr double log2_e = 1.44269504088896340736;
  auto scale = hn::Zero(d);
  const auto n = nearest_exponent(d, x, -Factor * log2_e, scale);
  const auto y = Factor == 1 ? x : hn::Mul(x, splat(d, Factor));
  // exp(-y) is scale / exp(r). So few multiples of a float's ln 2 are exact enough in one step.
  const auto r = pinned(d, is_float_tag<D> && HWY_NATIVE_FMA
                               ? hn::MulAdd(n, splat(d, ln2_head<D> + ln2_rest<D>), y)
                               : hn::MulAdd(n, splat(d, ln2_rest<D>),
                                            pinned(d, hn::MulAdd(n, splat(d, ln2_head<D>), y))));
  const auto square = hn::Mul(r, r);
  const auto even =
      pinned(d, hn::MulAdd(polynomial<coefficients::exp_ratio>(d, square), square, splat(d, 2)));
  const auto above = pinned(d, hn::Add(even, r));
  const auto below = pinned(d, hn::Sub(even, r));
  return pinned(d, hn::Div(above, hn::MulAdd(below, scale, above)));
}

template <class D>
HWY_INLINE hn::Vec<D> tanh(D d, hn::Vec<D> x) {
  constexpr double series_limit = 0.625;  // from here on, 1 - 2 sigmoid(-2 a) no longer cancels
  const auto a = at_most(d, hn::Abs(x), sigmoid_saturation<D> * 0.55);
  const auto square = hn::Mul(a, a);
  const auto small = hn::MulAdd(hn::Mul(a, square), polynomial<coefficients::tanh>(d, square), a);
  const auto large = hn::NegMulAdd(sigmoid_in_range<-2>(d, a), splat(d, 2), splat(d, 1));
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, splat(d, series_limit)), small, large), x);
}

template <class D>
HWY_INLINE hn::Vec<D> erf(D d, hn::Vec<D> x) {
  constexpr double saturation = is_float_tag<D> ? 4 : 6;  // erf rounds to 1
  const auto one = splat(d, 1);
  const auto a = at_most(d, hn::Abs(x), saturation);
  const auto small = hn::MulAdd(a, polynomial<coefficients::erf>(d, hn::Mul(a, a)), a);
  const auto log_tail = polynomial<coefficients::erf_tail>(d, hn::Sub(a, one));
  const auto large = hn::Sub(one, exp_in_range(d, log_tail));
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, one), small, large), x);
}

/// 1 / (1 + exp(-x)). The far tail is a branch, but each lane's result is its own either way.
template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto usual = sigmoid_in_range(d, at_most(d, x, sigmoid_saturation<D>));
  const auto in_tail = hn::Lt(x, splat(d, -sigmoid_saturation<D>));
  if (HWY_LIKELY(hn::AllFalse(d, in_tail))) return usual;
  return hn::IfThenElse(in_tail, exp_in_range(d, negated_magnitude(d, x)), usual);
}

/// x sigmoid(x) where 1 + exp(x) rounds to 1, and exp(-x) may overflow.
template <class D>
HWY_INLINE hn::Vec<D> silu_tail(D d, hn::Vec<D> x) {
  const auto negative = negated_magnitude(d, x);
  auto scale = hn::Zero(d);
  const auto factor = factor_exp(d, negative, scale);
  // Scaling last keeps every bit of x exp(x) where exp(x) alone would be subnormal.
  return hn::Mul(pinned(d, hn::Mul(negative, factor)), scale);
}

template <class D>
HWY_INLINE hn::Vec<D> silu(D d, hn::Vec<D> x) {
  const auto usual = hn::Mul(x, sigmoid_in_range(d, at_most(d, x, sigmoid_saturation<D>)));
  const auto in_tail = hn::Lt(x, splat(d, -sigmoid_saturation<D>));
  if (HWY_LIKELY(hn::AllFalse(d, in_tail))) return usual;
  return hn::IfThenElse(in_tail, silu_tail(d, x), usual);
}

/// log(1 + exp(x)).
template <class D>
HWY_INLINE hn::Vec<D> softplus(D d, hn::Vec<D> x) {
  const auto decay = exp_in_range(d, negated_magnitude(d, x));
  // Reduces 1 + decay without forming it, which would drop the low bits of `decay`.
  const auto halve = hn::Gt(decay, splat(d, 0.41421356237309504880));
  const auto f = hn::IfThenElse(halve, hn::MulSub(decay, splat(d, 0.5), splat(d, 0.5)), decay);
  const auto n = hn::IfThenElseZero(halve, splat(d, 1));
  return hn::Add(at_least(d, x, 0), log_of_reduced(d, f, n));
}

/// `base - a Phi(-a)` for floats `a` >= 0, Phi being the standard normal distribution function.
/// Having neither a division nor an exact square, it is quick, but only roughly right where the
/// product is negligible.
template <class D>
  requires is_float_tag<D>
HWY_INLINE hn::Vec<D> minus_normal_tail(D d, hn::Vec<D> base, hn::Vec<D> magnitude) {
  constexpr double negligible = 6;  // the product is under 6e-9
  const auto a = hn::IfThenElseZero(hn::Lt(magnitude, splat(d, negligible)), magnitude);
  const auto log2_tail = pinned(d, polynomial<coefficients::log2_normal_tail>(d, a));
  auto power = hn::Zero(d);
  const auto r = hn::Sub(log2_tail, nearest_exponent(d, log2_tail, 1, power));
  const auto fraction = hn::MulAdd(polynomial<coefficients::exp2>(d, r), r, splat(d, 1));
  return hn::NegMulAdd(hn::Mul(a, power), fraction, base);
}

/// The same for doubles, with a small relative error all the way down.
template <class D>
  requires(!is_float_tag<D>)
HWY_INLINE hn::Vec<D> minus_normal_tail(D d, hn::Vec<D> base, hn::Vec<D> magnitude) {
  constexpr double vanishing = 38.875;  // the product rounds to 0
  const auto a = hn::Min(magnitude, splat(d, vanishing));
  const auto centre = splat(d, 4);
  const auto sum = hn::Add(a, centre);
  const auto ratio = polynomial<coefficients::normal_tail>(d, hn::Div(hn::Sub(a, centre), sum));

  // exp would magnify the rounding error of a^2, so square in two parts.
  const auto a_head = leading_bits<26>(d, a);
  const auto head = hn::Mul(hn::Mul(a_head, a_head), splat(d, -0.5));
  const auto rest = hn::Mul(hn::Mul(pinned_sub(d, a_head, a), hn::Add(a_head, a)), splat(d, 0.5));
  auto n = hn::Zero(d);
  auto scale = hn::Zero(d);
  const auto r_head = reduce_exp(d, head, n, scale);
  const auto r = hn::Add(r_head, hn::MulAdd(n, splat(d, -2 * ln2_rest<D>), rest));
  const auto factor = hn::Mul(hn::Div(ratio, sum), exp_of_reduced(d, r, scale));
  return hn::NegMulAdd(pinned(d, hn::Mul(a, factor)), scale, base);
}

/// x Phi(x), which is x (1 + erf(x / sqrt(2))) / 2, but without that formula's cancellation.
template <class D>
HWY_INLINE hn::Vec<D> gelu(D d, hn::Vec<D> x) {
  return minus_normal_tail(d, at_least(d, x, 0), hn::Abs(x));
}

/// x (1 + tanh(u)) / 2, which is x sigmoid(2 u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
template <class D>
HWY_INLINE hn::Vec<D> gelu_tanh(D d, hn::Vec<D> x) {
  constexpr double linear = 1.5957691216057307118;    // 2 sqrt(2 / pi)
  const auto bounded = at_least(d, x, exp_floor<D>);  // or -infinity times 0 would give NaN
  const auto slope = hn::MulAdd(hn::Mul(x, x), splat(d, 0.044715 * linear), splat(d, linear));
  return hn::Mul(bounded, sigmoid(d, hn::Mul(x, slope)));
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
