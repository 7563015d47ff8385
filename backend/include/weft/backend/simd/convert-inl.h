// Loads, stores and conversions for every element type. In the public functions `d` gives only the
// number of lanes, so one tag serves all the types of a loop.
#if defined(WEFT_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CONVERT_INL_H
#undef WEFT_CONVERT_INL_H
#else
#define WEFT_CONVERT_INL_H
#endif

#include <weft/backend/simd/classify-inl.h>
#include <weft/backend/simd/half-inl.h>
#include <weft/element.hpp>

#include <hwy/highway.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The lane that holds an element: its `compute_t`, or int32 for bool, with true all ones.
template <class T>
using lane_t = std::conditional_t<std::same_as<T, bool>, std::int32_t, compute_t<T>>;

/// The tag for as many elements of type `T` as `D` has lanes.
template <class T, class D>
using tag_t = hn::Rebind<lane_t<T>, D>;

/// An integer with fewer bits than its lane.
template <class T>
concept narrow_integer = integer<T> && sizeof(T) < sizeof(lane_t<T>);

/// Turns a vector of bool into a mask for the lanes of `d`.
template <class D>
HWY_INLINE hn::Mask<D> to_mask(D d, hn::Vec<tag_t<bool, D>> flags) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::RebindMask(d, hn::MaskFromVec(flags));
  } else {
    return hn::RebindMask(d, hn::MaskFromVec(hn::PromoteTo(hn::RebindToSigned<D>(), flags)));
  }
}

/// The low half of each 64-bit integer.
template <class D>
HWY_INLINE hn::Vec<tag_t<std::int32_t, D>> low_halves(D, hn::Vec<tag_t<std::int64_t, D>> v) {
  const auto wide = hn::BitCast(hn::Rebind<std::uint64_t, D>(), v);
  return hn::BitCast(tag_t<std::int32_t, D>(),
                     hn::TruncateTo(hn::Rebind<std::uint32_t, D>(), wide));
}

/// Turns a mask for the lanes of `d` into a vector of bool.
template <class D>
HWY_INLINE hn::Vec<tag_t<bool, D>> from_mask(D d, hn::Mask<D> mask) {
  const hn::RebindToSigned<D> di;
  const auto flags = hn::VecFromMask(di, hn::RebindMask(di, mask));
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return flags;
  } else {
    return low_halves(d, flags);
  }
}

/// Reads exactly `Lanes(d)` elements, at any alignment. Any nonzero byte is a true bool.
template <class D, element T>
HWY_INLINE hn::Vec<tag_t<T, D>> load(D, const T* from) {
  const tag_t<T, D> d;
  if constexpr (std::same_as<T, bool>) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(from);
    const auto lanes = hn::PromoteTo(d, hn::LoadU(hn::Rebind<std::uint8_t, D>(), bytes));
    return hn::VecFromMask(d, hn::Gt(lanes, hn::Zero(d)));
  } else if constexpr (half_precision<T>) {
    const auto* bits = reinterpret_cast<const std::uint16_t*>(from);
    return widen_half<T>(d, hn::LoadU(hn::Rebind<std::uint16_t, D>(), bits));
  } else if constexpr (narrow_integer<T> && std::is_signed_v<T>) {
    using bits = hwy::SignedFromSize<sizeof(T)>;
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<bits, D>(), reinterpret_cast<const bits*>(from)));
  } else if constexpr (narrow_integer<T>) {
    using bits = hwy::UnsignedFromSize<sizeof(T)>;
    const auto narrow = hn::LoadU(hn::Rebind<bits, D>(), reinterpret_cast<const bits*>(from));
    return hn::BitCast(d, hn::PromoteTo(hn::RebindToUnsigned<decltype(d)>(), narrow));
  } else {
    return hn::LoadU(d, reinterpret_cast<const lane_t<T>*>(from));
  }
}

/// Writes exactly `Lanes(d)` elements, at any alignment. Half formats round to nearest even.
template <class D, element T>
HWY_INLINE void store(hn::Vec<tag_t<T, D>> v, D, T* to) {
  const tag_t<T, D> d;
  if constexpr (std::same_as<T, bool>) {
    const hn::Rebind<std::uint8_t, D> d8;
    hn::StoreU(hn::DemoteTo(d8, hn::Neg(v)), d8, reinterpret_cast<std::uint8_t*>(to));
  } else if constexpr (half_precision<T>) {
    hn::StoreU(narrow_to_half<T>(d, v), hn::Rebind<std::uint16_t, D>(),
               reinterpret_cast<std::uint16_t*>(to));
  } else if constexpr (narrow_integer<T>) {
    using bits = hwy::UnsignedFromSize<sizeof(T)>;
    const hn::Rebind<bits, D> narrow;
    hn::StoreU(hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<decltype(d)>(), v)), narrow,
               reinterpret_cast<bits*>(to));
  } else {
    hn::StoreU(v, d, reinterpret_cast<lane_t<T>*>(to));
  }
}

/// Clears the low `Bits` bits and, if any was set, sets the bit above them. A later rounding to
/// at least two bits fewer then gives what rounding the original would have.
template <int Bits, class D>
HWY_INLINE hn::Vec<D> round_to_odd(D d, hn::Vec<D> bits) {
  const auto low = hn::Set(d, (hn::TFromD<D>{1} << Bits) - 1);
  return hn::AndNot(low, hn::Or(bits, hn::Add(hn::And(bits, low), low)));
}

/// Integers as reals of the same width, rounded to nearest even.
template <class D>
HWY_INLINE hn::Vec<D> to_real(D d, hn::Vec<hn::RebindToSigned<D>> v) {
  if constexpr (sizeof(hn::TFromD<D>) == 8 && HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3) {
    // There is no such instruction, and -ffast-math breaks Highway's substitute. Each half of the
    // integer becomes the fraction of a large double, whose offset is then taken off.
    const hn::RebindToUnsigned<D> du;
    const auto bits = hn::BitCast(du, v);
    const auto high =
        hn::Xor(hn::BitCast(d, hn::ShiftRight<32>(bits)), hn::Set(d, 0x1p84 + 0x1p63));
    const auto low =
        hn::Or(hn::BitCast(d, hn::And(bits, hn::Set(du, 0xFFFFFFFF))), hn::Set(d, 0x1p52));
    const auto offsets = hn::Set(d, 0x1p84 + 0x1p63 + 0x1p52);
    return pinned(d, hn::Add(pinned(d, hn::Sub(high, offsets)), low));
  } else {
    return hn::ConvertTo(d, v);
  }
}

/// Integers as reals of the same width, fit to be rounded once more: to odd where inexact.
template <class D>
HWY_INLINE hn::Vec<D> to_real_rounding_to_odd(D d, hn::Vec<hn::RebindToSigned<D>> v) {
  const hn::RebindToSigned<D> di;
  constexpr int precision = hwy::MantissaBits<hn::TFromD<D>>() + 1;
  constexpr int excess = 8 * static_cast<int>(sizeof(hn::TFromD<D>)) - precision;
  constexpr auto limit = hwy::MakeSigned<hn::TFromD<D>>{1} << precision;
  const auto large = hn::Or(hn::Gt(v, hn::Set(di, limit)), hn::Lt(v, hn::Set(di, -limit)));
  return to_real(d, hn::IfThenElse(large, round_to_odd<excess>(di, v), v));
}

template <class D>
HWY_INLINE hn::Vec<tag_t<float, D>> double_to_float(D, hn::Vec<tag_t<double, D>> v) {
  const tag_t<float, D> df;
  const auto result = hn::DemoteTo(df, v);
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // These targets stop at the largest float where hardware overflows to infinity.
  const tag_t<double, D> dd;
  const auto overflows = from_mask(dd, hn::Ge(hn::Abs(v), hn::Set(dd, 0x1.FFFFFFp127)));
  const auto infinity = hn::CopySign(hn::BitCast(df, infinity_bits(df)), result);
  return hn::IfThenElse(to_mask(df, overflows), infinity, result);
#else
  return result;
#endif
}

/// Truncates reals to integers of the same width, saturating. NaN gives 0.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> truncate_saturating(D d, hn::Vec<D> v) {
  const hn::RebindToSigned<D> di;
  using whole = hn::TFromD<decltype(di)>;
  const auto lowest = hn::Set(d, static_cast<hn::TFromD<D>>(hwy::LimitsMin<whole>()));
  const auto number = hn::IfThenZeroElse(is_nan(d, v), v);
  const auto too_large = hn::Ge(number, hn::Neg(lowest));
  const auto in_range = hn::IfThenZeroElse(too_large, hn::Max(number, lowest));
  return hn::IfThenElse(hn::RebindMask(di, too_large), hn::Set(di, hwy::LimitsMax<whole>()),
                        hn::ConvertTo(di, in_range));
}

/// `convert` among float, double, int32 and int64.
template <class To, class From, class D>
HWY_INLINE hn::Vec<tag_t<To, D>> convert_number(D d, hn::Vec<tag_t<From, D>> v) {
  const tag_t<To, D> to;
  const tag_t<From, D> from;
  if constexpr (std::same_as<To, From>) {
    return v;
  } else if constexpr (sizeof(To) == sizeof(From)) {
    if constexpr (std::integral<To>)
      return truncate_saturating(from, v);
    else
      return to_real(to, v);
  } else if constexpr (std::same_as<From, float> && std::same_as<To, std::int64_t>) {
    return truncate_saturating(tag_t<double, D>(), hn::PromoteTo(tag_t<double, D>(), v));
  } else if constexpr (sizeof(To) > sizeof(From)) {
    return hn::PromoteTo(to, v);
  } else if constexpr (std::same_as<From, std::int64_t>) {
    if constexpr (std::integral<To>)
      return low_halves(d, v);
    else
      return hn::DemoteTo(to, to_real_rounding_to_odd(tag_t<double, D>(), v));
  } else if constexpr (std::same_as<To, float>) {
    return double_to_float(d, v);
  } else {
    const auto number = hn::IfThenZeroElse(is_nan(from, v), v);
    return hn::DemoteTo(to, hn::Clamp(number, hn::Set(from, -0x1p31), hn::Set(from, 0x1p31 - 1)));
  }
}

/// Floats that round to the same half as `v` itself would.
template <class From, class D>
HWY_INLINE hn::Vec<tag_t<float, D>> to_float_for_half(D d, hn::Vec<tag_t<From, D>> v) {
  if constexpr (std::same_as<From, std::int32_t>) {
    return to_real_rounding_to_odd(tag_t<float, D>(), v);
  } else if constexpr (std::same_as<From, std::int64_t>) {
    return to_float_for_half<double>(d, to_real_rounding_to_odd(tag_t<double, D>(), v));
  } else if constexpr (std::same_as<From, double>) {
    // Two bits more than float16 has, yet few enough to fit a float among bfloat16's subnormals.
    constexpr int kept_fraction_bits = 12;
    const tag_t<double, D> dd;
    const auto bits =
        round_to_odd<52 - kept_fraction_bits>(tag_t<std::int64_t, D>(), bits_of(dd, v));
    return double_to_float(d, hn::BitCast(dd, bits));
  } else {
    return v;
  }
}

/// Reals as uint64, truncated and saturated. The upper half of the range is converted less 2^63.
template <class From, class D>
HWY_INLINE hn::Vec<tag_t<std::uint64_t, D>> real_to_uint64(D d, hn::Vec<tag_t<From, D>> v) {
  const tag_t<double, D> dd;
  const tag_t<std::int64_t, D> di;
  const auto x = convert_number<double, From>(d, v);
  const auto upper = hn::AndNot(is_nan(dd, x), hn::Ge(x, hn::Set(dd, 0x1p63)));
  const auto rest =
      truncate_saturating(dd, hn::IfThenElse(upper, hn::Sub(x, hn::Set(dd, 0x1p63)), x));
  const auto top_bit = hn::IfThenElseZero(hn::RebindMask(di, upper), hn::SignBit(di));
  return hn::BitCast(tag_t<std::uint64_t, D>(), hn::Or(hn::Max(rest, hn::Zero(di)), top_bit));
}

/// uint64 as reals, or with a half `To` as floats that round rightly to it. The upper half of the
/// range is halved first, with the lost bit kept sticky so that it still rounds the same way.
template <class To, class D>
HWY_INLINE hn::Vec<tag_t<To, D>> uint64_to_real(D d, hn::Vec<tag_t<std::uint64_t, D>> v) {
  const tag_t<std::int64_t, D> di;
  const auto upper = hn::Lt(hn::BitCast(di, v), hn::Zero(di));
  const auto halved =
      hn::Or(hn::ShiftRight<1>(v), hn::And(v, hn::Set(tag_t<std::uint64_t, D>(), 1)));
  const auto fitting = hn::IfThenElse(upper, hn::BitCast(di, halved), hn::BitCast(di, v));
  auto real = hn::Zero(tag_t<To, D>());
  if constexpr (half_precision<To>) {
    real = to_float_for_half<std::int64_t>(d, fitting);
  } else {
    real = convert_number<To, std::int64_t>(d, fitting);
  }
  return hn::IfThenElse(to_mask(tag_t<To, D>(), from_mask(di, upper)), hn::Add(real, real), real);
}

/// `convert` to an integer, from lanes of any number.
template <integer To, class From, class D>
HWY_INLINE hn::Vec<tag_t<To, D>> to_integer(D d, hn::Vec<tag_t<From, D>> v) {
  using lane = lane_t<To>;
  const tag_t<To, D> to;
  if constexpr (std::same_as<From, std::uint64_t>) {
    return to_integer<To, std::int64_t>(d, hn::BitCast(tag_t<std::int64_t, D>(), v));
  } else if constexpr (std::same_as<lane, std::uint64_t> && real_element<From>) {
    return real_to_uint64<From>(d, v);
  } else if constexpr (!narrow_integer<To>) {
    return hn::BitCast(to, convert_number<hwy::MakeSigned<lane>, From>(d, v));
  } else if constexpr (real_element<From>) {
    using range = std::numeric_limits<To>;
    return hn::Clamp(convert_number<lane, From>(d, v), hn::Set(to, range::min()),
                     hn::Set(to, range::max()));
  } else if constexpr (std::is_signed_v<To>) {
    constexpr int spare_bits = 8 * (sizeof(lane) - sizeof(To));
    return hn::ShiftRight<spare_bits>(hn::ShiftLeft<spare_bits>(convert_number<lane, From>(d, v)));
  } else {
    return hn::And(convert_number<lane, From>(d, v), hn::Set(to, std::numeric_limits<To>::max()));
  }
}

/// Converts elements. To a real: rounds once, to nearest even. To bool: nonzero, NaN included.
/// From bool: 0 or 1. Real to integer: truncates and saturates, NaN gives 0. Integers wrap.
template <element To, element From, class D>
HWY_INLINE hn::Vec<tag_t<To, D>> convert(D d, hn::Vec<tag_t<From, D>> v) {
  using lane = lane_t<From>;
  if constexpr (std::same_as<To, From> || std::same_as<To, compute_t<From>>) {
    return v;
  } else if constexpr (std::same_as<From, bool>) {
    const tag_t<To, D> to;
    return hn::IfThenElseZero(to_mask(to, v), hn::Set(to, lane_t<To>{1}));
  } else if constexpr (std::same_as<To, bool>) {
    const hn::RebindToSigned<tag_t<From, D>> di;
    if constexpr (real_element<From>) {
      return from_mask(di, hn::Gt(magnitude_bits(tag_t<From, D>(), v), hn::Zero(di)));
    } else {
      return from_mask(di, hn::Not(hn::Eq(hn::BitCast(di, v), hn::Zero(di))));
    }
  } else if constexpr (integer<To>) {
    return to_integer<To, lane>(d, v);
  } else if constexpr (half_precision<To> && std::same_as<lane, std::uint64_t>) {
    return round_to_half<To>(tag_t<float, D>(), uint64_to_real<To>(d, v));
  } else if constexpr (half_precision<To>) {
    return round_to_half<To>(tag_t<float, D>(), to_float_for_half<lane>(d, v));
  } else if constexpr (std::same_as<lane, std::uint64_t>) {
    return uint64_to_real<To>(d, v);
  } else {
    return convert_number<To, lane>(d, v);
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
