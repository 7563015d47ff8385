// NaN and infinity tests, and a minimum and maximum that keep NaN. The tests look at the bits,
// because -ffast-math lets a compiler fold floating-point comparisons with these values.
#if defined(WEFT_CLASSIFY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_CLASSIFY_INL_H
#undef WEFT_CLASSIFY_INL_H
#else
#define WEFT_CLASSIFY_INL_H
#endif

#include <hwy/highway.h>

#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> bits_of(D, hn::Vec<D> x) {
  return hn::BitCast(hn::RebindToSigned<D>(), x);
}

/// `x`, rounded here: the compiler can neither regroup nor contract the arithmetic across this.
template <class D>
HWY_INLINE hn::Vec<D> rounded_here(D d, hn::Vec<D> x) {
  hwy::MakeSigned<hn::TFromD<D>> unknown_zero = 0;
  asm("" : "+r"(unknown_zero));
  return hn::BitCast(d, hn::Xor(bits_of(d, x), hn::Set(hn::RebindToSigned<D>(), unknown_zero)));
}

/// `x`, computed as written: -ffast-math cannot regroup the arithmetic on either side of this.
template <class D>
HWY_INLINE hn::Vec<D> pinned([[maybe_unused]] D d, hn::Vec<D> x) {
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  return rounded_here(d, x);
#else
  return x;
#endif
}

/// The bits of `x` without the sign. They order as |x| does, with NaN above infinity.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> magnitude_bits(D d, hn::Vec<D> x) {
  using bits = hwy::MakeSigned<hn::TFromD<D>>;
  return hn::And(bits_of(d, x), hn::Set(hn::RebindToSigned<D>(), hwy::LimitsMax<bits>()));
}

template <class D>
HWY_INLINE hn::Vec<hn::RebindToSigned<D>> infinity_bits(D) {
  using real = hn::TFromD<D>;
  return hn::Set(hn::RebindToSigned<D>(),
                 static_cast<hwy::MakeSigned<real>>(hwy::ExponentMask<real>()));
}

template <class D>
HWY_INLINE hn::Mask<D> is_nan(D d, hn::Vec<D> x) {
  return hn::RebindMask(d, hn::Gt(magnitude_bits(d, x), infinity_bits(d)));
}

template <class D>
HWY_INLINE hn::Mask<D> is_inf(D d, hn::Vec<D> x) {
  return hn::RebindMask(d, hn::Eq(magnitude_bits(d, x), infinity_bits(d)));
}

template <class D>
HWY_INLINE hn::Mask<D> is_finite(D d, hn::Vec<D> x) {
  return hn::RebindMask(d, hn::Lt(magnitude_bits(d, x), infinity_bits(d)));
}

/// The smaller of each pair, or NaN if either is NaN. Of two equal values, such as -0 and 0, `a`.
template <class D>
HWY_INLINE hn::Vec<D> minimum(D d, hn::Vec<D> a, hn::Vec<D> b) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return hn::Min(a, b);
  } else {
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), is_nan(d, b)), b, a);
  }
}

/// The larger of each pair, or NaN if either is NaN. Of two equal values, such as -0 and 0, `a`.
template <class D>
HWY_INLINE hn::Vec<D> maximum(D d, hn::Vec<D> a, hn::Vec<D> b) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>) {
    return hn::Max(a, b);
  } else {
    return hn::IfThenElse(hn::Or(hn::Gt(b, a), is_nan(d, b)), b, a);
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
