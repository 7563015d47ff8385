// Vector pow. An error in y log(x) becomes a relative error in the result, so that product is
// carried as a head and a rest. Heads are short enough to multiply exactly, with or without FMA.
#if defined(WEFT_POW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_POW_INL_H
#undef WEFT_POW_INL_H
#else
#define WEFT_POW_INL_H
#endif

#include <weft/backend/simd/exp_log-inl.h>

#include <hwy/highway.h>

#include <concepts>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The double `x`, cut to its first `Bits` significant bits.
template <int Bits, class D>
HWY_INLINE hn::Vec<D> leading_bits(D d, hn::Vec<D> x) {
  const auto kept = hn::Set(hn::RebindToSigned<D>(), -(std::int64_t{1} << (53 - Bits)));
  return hn::And(x, hn::BitCast(d, kept));
}

/// a + b, and a - b, in an order that the compiler must keep.
template <class D>
HWY_INLINE hn::Vec<D> pinned_add(D d, hn::Vec<D> a, hn::Vec<D> b) {
  return pinned(d, hn::Add(a, b));
}
template <class D>
HWY_INLINE hn::Vec<D> pinned_sub(D d, hn::Vec<D> a, hn::Vec<D> b) {
  return pinned(d, hn::Sub(a, b));
}

/// log(1 + f) - 2 atanh(s), where `s` has 17 bits and is close to f / (2 + f).
template <class D>
HWY_INLINE hn::Vec<D> log_beyond_atanh(D d, hn::Vec<D> f, hn::Vec<D> s) {
  // The difference is 2 atanh(t), with t = (f - 2 s - s f) / (2 + f - s f).
  const auto two = splat(d, 2);
  const auto f_head = leading_bits<26>(d, f);
  const auto most = pinned(d, hn::NegMulAdd(s, f_head, pinned(d, hn::NegMulAdd(two, s, f))));
  const auto t = hn::Div(hn::NegMulAdd(s, pinned_sub(d, f, f_head), most),
                         hn::NegMulAdd(s, f, hn::Add(two, f)));
  return hn::Mul(t, hn::MulAdd(hn::Mul(t, t), splat(d, 2.0 / 3), two));
}

/// log(x) to about 64 bits, for positive finite `x`: returns the first 26 and sets `rest`.
template <class D>
HWY_INLINE hn::Vec<D> precise_log(D d, hn::Vec<D> x, hn::Vec<D>& rest) {
  auto n = hn::Zero(d);
  const auto f = reduce_log(d, x, n);
  const auto s = leading_bits<17>(d, hn::Div(f, hn::Add(f, splat(d, 2))));
  const auto square = hn::Mul(s, s);
  const auto cube = hn::Mul(square, s);

  // The three large terms are exact; `small` gathers everything else.
  const auto octaves = hn::Mul(n, splat(d, ln2_head<D>));
  const auto linear = hn::Add(s, s);
  const auto cubic = leading_bits<26>(d, hn::Mul(cube, splat(d, 2.0 / 3)));
  const auto cube_left = pinned(d, hn::NegMulAdd(cubic, splat(d, 1.5), cube));
  auto small = hn::MulAdd(n, splat(d, ln2_rest<D>), log_beyond_atanh(d, f, s));
  small = hn::MulAdd(cube_left, splat(d, 2.0 / 3), small);
  small =
      hn::MulAdd(hn::Mul(cube, square), polynomial<coefficients::precise_log>(d, square), small);

  const auto head = leading_bits<26>(d, hn::Add(hn::Add(octaves, linear), hn::Add(cubic, small)));
  const auto large_left = pinned_add(d, pinned_add(d, pinned_sub(d, octaves, head), linear), cubic);
  rest = pinned_add(d, large_left, small);
  return head;
}

/// exp(head + rest) for |head| <= -exp_floor and a tiny `rest`. The error before the last rounding
/// is well under half an ULP, so a result that a double can hold comes out exactly.
template <class D>
HWY_INLINE hn::Vec<D> precise_exp(D d, hn::Vec<D> head, hn::Vec<D> rest) {
  auto n = hn::Zero(d);
  auto scale = hn::Zero(d);
  const auto r_head = reduce_exp(d, head, n, scale);
  const auto r_rest = pinned(d, hn::MulAdd(n, splat(d, -2 * ln2_rest<D>), rest));

  // With r a multiple of 2^-25, the series is exact up to its quadratic term.
  const auto shifter = splat(d, integer_shifter<D> * 0x1p-25);
  const auto r = pinned_sub(d, pinned_add(d, pinned_add(d, r_head, r_rest), shifter), shifter);
  const auto square = hn::Mul(r, r);
  const auto exact = pinned(d, hn::MulAdd(square, splat(d, 0.5), hn::Add(r, splat(d, 1))));
  const auto higher = hn::Mul(hn::Mul(square, r), polynomial<coefficients::precise_exp>(d, r));

  const auto left = pinned_add(d, pinned_sub(d, r_head, r), r_rest);
  const auto growth = hn::MulAdd(hn::Mul(left, left), splat(d, 0.5), left);
  const auto small = pinned(d, hn::MulAdd(hn::Add(exact, higher), growth, higher));
  return hn::Mul(pinned(d, hn::Mul(pinned_add(d, exact, small), scale)), scale);
}

/// x^y for positive finite `x` and finite `y`, precise enough to be rounded to `Result`.
template <class Result, class D>
HWY_INLINE hn::Vec<D> positive_pow(D d, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (std::same_as<Result, float>) {
    auto n = hn::Zero(d);
    const auto f = reduce_log(d, x, n);
    return exp(d, hn::Mul(y, log_of_reduced(d, f, n)));
  } else {
    auto log_rest = hn::Zero(d);
    const auto log_head = precise_log(d, x, log_rest);
    const auto y_head = leading_bits<26>(d, y);
    const auto head = hn::Mul(y_head, log_head);
    const auto rest = hn::MulAdd(pinned_sub(d, y, y_head), log_head, hn::Mul(y, log_rest));
    const auto clamped = hn::Clamp(head, splat(d, exp_floor<D>), splat(d, -exp_floor<D>));
    return precise_exp(d, clamped, hn::IfThenElseZero(hn::Eq(clamped, head), rest));
  }
}

/// Whether each `x`, which must not be negative, is a multiple of `step`, a power of two.
template <class D>
HWY_INLINE hn::Mask<D> is_multiple(D d, hn::Vec<D> x, double step) {
  const auto shifter = splat(d, 0x1p52 * step);
  return hn::Or(hn::Ge(x, shifter), hn::Eq(pinned_sub(d, pinned_add(d, x, shifter), shifter), x));
}

/// x^y with the special cases of C's pow. Lanes are always double: floats are widened first, and
/// `pow<float>` then saves the work that rounding back to float would discard.
template <std::floating_point Result = double, class D>
  requires std::same_as<hn::TFromD<D>, double>
HWY_INLINE hn::Vec<D> pow(D d, hn::Vec<D> x, hn::Vec<D> y) {
  const auto zero = hn::Zero(d);
  const auto one = splat(d, 1);
  const auto base = hn::Abs(x);
  // From here on, every exponent is even and takes any base but 1 to zero or infinity.
  const auto exponent = hn::Clamp(y, splat(d, -0x1p64), splat(d, 0x1p64));
  const auto whole = is_multiple(d, hn::Abs(exponent), 1);
  const auto odd = hn::AndNot(is_multiple(d, hn::Abs(exponent), 2), whole);

  const auto extreme = hn::Or(hn::Eq(x, zero), is_inf(d, x));
  const auto limit =
      hn::IfThenElseZero(hn::Xor(is_inf(d, x), hn::Lt(y, zero)), positive_infinity(d));
  auto result = hn::IfThenElse(extreme, limit, positive_pow<Result>(d, base, exponent));
  result = hn::Or(result, hn::IfThenElseZero(odd, hn::Xor(x, base)));

  const auto complex = hn::AndNot(hn::Or(whole, extreme), hn::Lt(x, zero));
  const auto undefined = hn::Or(complex, hn::Or(is_nan(d, x), is_nan(d, y)));
  result = hn::IfThenElse(undefined, quiet_nan(d), result);
  return hn::IfThenElse(hn::Or(hn::Eq(x, one), hn::Eq(y, zero)), one, result);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
