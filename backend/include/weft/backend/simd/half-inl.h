// Vectors of float to and from the bits of float16 and bfloat16, rounding to nearest even.
// Highway's own conversions truncate or lose infinities, unless the hardware does the work.
#if defined(WEFT_HALF_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_HALF_INL_H
#undef WEFT_HALF_INL_H
#else
#define WEFT_HALF_INL_H
#endif

#include <weft/backend/simd/classify-inl.h>
#include <weft/half.hpp>

#include <hwy/highway.h>

#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)) || \
    (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128)
inline constexpr bool has_native_float16 = true;
#else
inline constexpr bool has_native_float16 = false;
#endif

template <class D>
using half_bits = hn::Vec<hn::Rebind<std::uint16_t, D>>;

/// Float has this many more fraction bits than float16, and an exponent field this much higher.
inline constexpr int float16_shift = 13;
inline constexpr std::int32_t float16_rebias = (127 - 15) << 23;

/// Drops the low `Bits` bits, rounding to nearest even. A carry runs on into the exponent.
template <int Bits, class D>
HWY_INLINE hn::Vec<D> shift_right_rounded(D d, hn::Vec<D> bits) {
  const auto odd = hn::And(hn::ShiftRight<Bits>(bits), hn::Set(d, 1));
  return hn::ShiftRight<Bits>(hn::Add(hn::Add(bits, odd), hn::Set(d, (1 << (Bits - 1)) - 1)));
}

/// The bfloat16 nearest to `x`, in the low half of each unsigned lane.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToUnsigned<D>> bfloat16_lanes(D d, hn::Vec<D> x) {
  const hn::RebindToUnsigned<D> du;
  return hn::IfThenElse(hn::RebindMask(du, is_nan(d, x)), hn::Set(du, 0x7FC0),
                        shift_right_rounded<16>(du, hn::BitCast(du, x)));
}

/// The float16 nearest to `x`, in the low half of each signed lane.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> float16_lanes(D d, hn::Vec<D> x) {
  const hn::RebindToSigned<D> di;
  const auto magnitude = magnitude_bits(d, x);
  const auto normal =
      shift_right_rounded<float16_shift>(di, hn::Sub(magnitude, hn::Set(di, float16_rebias)));
  // Floats from 0.5 to 1 are spaced like float16's subnormals, so this addition rounds for us.
  const auto half = hn::Set(d, 0.5F);
  const auto subnormal = hn::Sub(bits_of(d, hn::Add(hn::Abs(x), half)), bits_of(d, half));
  auto result = hn::IfThenElse(hn::Lt(magnitude, bits_of(d, hn::Set(d, 0x1p-14F))), subnormal,
                               hn::Min(normal, hn::Set(di, 0x7C00)));
  result = hn::IfThenElse(hn::RebindMask(di, is_nan(d, x)), hn::Set(di, 0x7E00), result);
  return hn::Or(result, hn::And(hn::ShiftRight<16>(bits_of(d, x)), hn::Set(di, 0x8000)));
}

/// The value of the float16 in the low half of each signed lane.
template <class D>
HWY_INLINE hn::Vec<D> from_float16_lanes(D d, hn::Vec<hn::RebindToSigned<D>> bits) {
  const hn::RebindToSigned<D> di;
  const auto magnitude = hn::And(bits, hn::Set(di, 0x7FFF));
  const auto normal = hn::Add(hn::ShiftLeft<float16_shift>(magnitude), hn::Set(di, float16_rebias));
  const auto special = hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(di, 0x7BFF)), infinity_bits(d));
  const auto subnormal = hn::Mul(hn::ConvertTo(d, magnitude), hn::Set(d, 0x1p-24F));
  const auto result = hn::IfThenElse(hn::Lt(magnitude, hn::Set(di, 0x0400)), bits_of(d, subnormal),
                                     hn::Or(normal, special));
  return hn::BitCast(d, hn::Or(result, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
}

/// The floats that `bits` stand for in the format `Half`. `d` is a tag of floats.
template <class Half, class D>
HWY_INLINE hn::Vec<D> widen_half(D d, half_bits<D> bits) {
  if constexpr (std::is_same_v<Half, bfloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
  } else if constexpr (has_native_float16) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  } else {
    const auto lanes = hn::PromoteTo(hn::RebindToUnsigned<D>(), bits);
    return from_float16_lanes(d, hn::BitCast(hn::RebindToSigned<D>(), lanes));
  }
}

/// The bits of the `Half` nearest to each float of `x`.
template <class Half, class D>
HWY_INLINE half_bits<D> narrow_to_half(D d, hn::Vec<D> x) {
  const hn::Rebind<std::uint16_t, D> d16;
  if constexpr (std::is_same_v<Half, bfloat16>) {
    return hn::DemoteTo(d16, hn::BitCast(hn::RebindToSigned<D>(), bfloat16_lanes(d, x)));
  } else if constexpr (has_native_float16) {
    return hn::BitCast(d16, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), x));
  } else {
    return hn::DemoteTo(d16, float16_lanes(d, x));
  }
}

/// The `Half` nearest to each float of `x`, as a float again.
template <class Half, class D>
HWY_INLINE hn::Vec<D> round_to_half(D d, hn::Vec<D> x) {
  if constexpr (std::is_same_v<Half, bfloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(bfloat16_lanes(d, x)));
  } else {
    return widen_half<Half>(d, narrow_to_half<Half>(d, x));
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
