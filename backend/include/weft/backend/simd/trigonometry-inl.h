// Vector sine, cosine and tangent, and the inverse tangent.
#if defined(WEFT_TRIGONOMETRY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_TRIGONOMETRY_INL_H
#undef WEFT_TRIGONOMETRY_INL_H
#else
#define WEFT_TRIGONOMETRY_INL_H
#endif

#include <weft/backend/simd/by_lanes-inl.h>
#include <weft/backend/simd/exp_log-inl.h>

#include <cmath>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Up to this, `less_quarter_turns` keeps every digit. The C library takes larger angles.
template <class D>
inline constexpr double largest_reduced_angle =
    is_float_tag<D> ? (HWY_NATIVE_FMA ? 0x1p17 : 0x1p12) : (HWY_NATIVE_FMA ? 0x1p30 : 0x1p23);

/// `angle - n pi / 2`. Without FMA, pi / 2 comes in parts so short that their multiples are exact.
template <class D>
HWY_INLINE hn::Vec<D> less_quarter_turns(D d, hn::Vec<D> angle, hn::Vec<D> n) {
  const auto take_off = [&](auto... parts) HWY_ATTR {
    ((angle = pinned(d, hn::NegMulAdd(n, splat(d, parts), angle))), ...);
  };
  if constexpr (is_float_tag<D> && HWY_NATIVE_FMA) {
    take_off(0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50);
  } else if constexpr (is_float_tag<D>) {
    take_off(0x1.922p+0, -0x1.2aep-18, -0x1.deap-31, 0x1.184p-44, 0x1.a62634p-58);
  } else if constexpr (HWY_NATIVE_FMA) {
    take_off(0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110);
  } else {
    take_off(0x1.921fb548p+0, -0x1.de973dc8p-31, -0x1.9d9cceb8p-62, -0x1.1fc8f8cbb5bf7p-93);
  }
  return angle;
}

/// The sine and the cosine of an angle from 0 to `largest_reduced_angle`.
template <class D>
HWY_INLINE void sin_cos_in_range(D d, hn::Vec<D> angle, hn::Vec<D>& sine, hn::Vec<D>& cosine) {
  constexpr int top = 8 * sizeof(hn::TFromD<D>) - 1;
  const auto shifter = splat(d, integer_shifter<D>);
  const auto shifted = pinned(d, hn::MulAdd(angle, splat(d, 2 / std::numbers::pi), shifter));
  const auto r = less_quarter_turns(d, angle, pinned(d, hn::Sub(shifted, shifter)));
  const auto square = hn::Mul(r, r);
  const auto odd =
      hn::MulAdd(pinned(d, hn::Mul(r, square)), polynomial<coefficients::sin>(d, square), r);
  const auto even = hn::MulAdd(polynomial<coefficients::cos>(d, square), square, splat(d, 1));

  // The low bits of `shifted` count the quarter turns.
  const hn::RebindToUnsigned<D> du;
  const auto turns = hn::BitCast(du, shifted);
  const auto is_swapped = hn::RebindMask(d, hn::TestBit(turns, hn::Set(du, 1)));
  const auto half_turn = hn::And(hn::BitCast(d, hn::ShiftLeft<top - 1>(turns)), hn::SignBit(d));
  sine = hn::Xor(hn::IfThenElse(is_swapped, even, odd), half_turn);
  cosine = hn::Xor(hn::IfThenElse(is_swapped, hn::Xor(odd, hn::SignBit(d)), even), half_turn);
}

enum class circular { sin, cos, tan };

/// Large angles are a branch, but each lane's result is its own either way.
template <circular Which, class D>
HWY_INLINE hn::Vec<D> of_angle(D d, hn::Vec<D> x) {
  using enum circular;
  auto sine = hn::Zero(d);
  auto cosine = hn::Zero(d);
  sin_cos_in_range(d, hn::Abs(x), sine, cosine);
  sine = hn::Xor(sine, hn::And(x, hn::SignBit(d)));
  const auto usual = Which == sin ? sine : Which == cos ? cosine : hn::Div(sine, cosine);
  const auto is_large = hn::Gt(hn::Abs(x), splat(d, largest_reduced_angle<D>));
  if (HWY_LIKELY(hn::AllFalse(d, is_large))) return usual;
  const auto exact = by_lanes(d, x, x, [](double angle, double) {
    return Which == sin ? std::sin(angle) : Which == cos ? std::cos(angle) : std::tan(angle);
  });
  return hn::IfThenElse(is_large, exact, usual);
}

/// The angle of the point (x, y), with the special cases of C.
template <class D>
HWY_INLINE hn::Vec<D> atan2(D d, hn::Vec<D> y, hn::Vec<D> x) {
  const auto is_steep = hn::Gt(hn::Abs(y), hn::Abs(x));
  const auto low = hn::Abs(hn::IfThenElse(is_steep, x, y));
  const auto high = hn::Abs(hn::IfThenElse(is_steep, y, x));
  auto t = hn::IfThenElse(is_inf(d, low), splat(d, 1), hn::Div(low, high));
  t = hn::IfThenZeroElse(hn::Eq(high, hn::Zero(d)), t);
  const auto square = hn::Mul(t, t);
  auto angle =
      pinned(d, hn::MulAdd(hn::Mul(t, square), polynomial<coefficients::atan>(d, square), t));
  angle =
      pinned(d, hn::IfThenElse(is_steep, hn::Sub(splat(d, std::numbers::pi / 2), angle), angle));
  const auto is_behind = hn::Lt(hn::CopySign(splat(d, 1), x), hn::Zero(d));
  angle = hn::IfThenElse(is_behind, hn::Sub(splat(d, std::numbers::pi), angle), angle);
  return hn::IfThenElse(hn::Or(is_nan(d, x), is_nan(d, y)), quiet_nan(d), hn::CopySign(angle, y));
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
