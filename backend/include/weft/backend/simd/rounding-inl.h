// Rounding to whole numbers, signs and remainders. All are exact, and all take integers too.
#if defined(WEFT_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROUNDING_INL_H
#undef WEFT_ROUNDING_INL_H
#else
#define WEFT_ROUNDING_INL_H
#endif

#include <weft/backend/simd/by_lanes-inl.h>
#include <weft/backend/simd/exp_log-inl.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Highway's substitutes for these instructions overflow, or fall to -ffast-math.
inline constexpr bool has_rounding =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) || (HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128);

/// From this on, every real is a whole number.
template <class D>
inline constexpr double least_whole = is_float_tag<D> ? 0x1p23 : 0x1p52;

/// Halves go to even.
template <class D>
HWY_INLINE hn::Vec<D> round([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return x;
  } else if constexpr (has_rounding) {
    return hn::Round(x);
  } else {
    const auto shifter = splat(d, least_whole<D>);
    const auto nearest = hn::Sub(pinned(d, hn::Add(hn::Abs(x), shifter)), shifter);
    return hn::IfThenElse(hn::Lt(hn::Abs(x), shifter), hn::CopySign(nearest, x), x);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> floor([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return x;
  } else if constexpr (has_rounding) {
    return hn::Floor(x);
  } else {
    const auto nearest = round(d, x);
    return hn::IfThenElse(hn::Gt(nearest, x), hn::Sub(nearest, splat(d, 1)), nearest);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> ceil([[maybe_unused]] D d, hn::Vec<D> x) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return x;
  } else if constexpr (has_rounding) {
    return hn::Ceil(x);
  } else {
    return hn::Neg(floor(d, hn::Neg(x)));
  }
}

/// -1, 0 or 1. NaN stays.
template <class D>
HWY_INLINE hn::Vec<D> sign(D d, hn::Vec<D> x) {
  const auto result = hn::Sub(hn::IfThenElseZero(hn::Lt(hn::Zero(d), x), hn::Set(d, 1)),
                              hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), hn::Set(d, 1)));
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return result;
  } else {
    return hn::IfThenElse(is_nan(d, x), x, result);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> remainder_by_lanes(D d, hn::Vec<D> x, hn::Vec<D> y) {
  using T = hn::TFromD<D>;
  return by_lanes(d, x, y, [](T a, T b) -> T {
    if constexpr (std::is_unsigned_v<T>) {
      return b == 0 ? 0 : a % b;
    } else if constexpr (std::is_integral_v<T>) {
      const T rest = b == 0 || b == -1 ? 0 : a % b;
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    } else {
      const T rest = std::fmod(a, b);
      return std::copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
    }
  });
}

/// `x - floor(x / y) y`, rounded once, with the sign of `y`. For integers, 0 if `y` is 0.
template <class D>
HWY_INLINE hn::Vec<D> remainder(D d, hn::Vec<D> x, hn::Vec<D> y) {
  if constexpr (std::is_integral_v<hn::TFromD<D>> || !HWY_NATIVE_FMA) {
    return remainder_by_lanes(d, x, y);
  } else {
    // The quotient may have been rounded up to a whole number, which leaves the wrong sign.
    const auto quotient = floor(d, hn::Div(x, y));
    const auto rest = pinned(d, hn::NegMulAdd(quotient, y, x));
    const auto is_over = hn::Lt(hn::Xor(rest, hn::And(y, hn::SignBit(d))), hn::Zero(d));
    const auto usual = hn::CopySign(hn::IfThenElse(is_over, hn::Add(rest, y), rest), y);
    const auto is_usual =
        hn::And(is_finite(d, rest), hn::Lt(hn::Abs(quotient), splat(d, least_whole<D> / 8)));
    if (HWY_LIKELY(hn::AllTrue(d, is_usual))) return usual;
    return hn::IfThenElse(is_usual, usual, remainder_by_lanes(d, x, y));
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
