// What the library's statistics share with those of routines.
#if defined(WEFT_SIMD_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_POOLING_INL_H
#undef WEFT_SIMD_POOLING_INL_H
#else
#define WEFT_SIMD_POOLING_INL_H
#endif

#include <weft/backend/simd/convert-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Combines neighbouring lanes: those of `low` into the lower half, of `high` into the upper.
template <class Rule, class D, class V>
HWY_INLINE V fold_pairs(D d, V low, V high) {
#if HWY_TARGET == HWY_SCALAR
  return Rule::combine(d, low, high);
#else
  return Rule::combine(d, hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
#endif
}

/// The rule for a mean and a variance. It sums the distances from a pivot within the group, and
/// their squares, so that a large mean cancels before it can swamp the variance.
struct moments_rule {
  using lane = double;
  static constexpr lane identity = 0;

  template <class D, class V>
  static HWY_INLINE V combine(D, V a, V b) {
    return hn::Add(a, b);
  }

  template <class V>
  static HWY_INLINE void step(V x, V pivot, V& distances, V& squares) {
    x = hn::Sub(x, pivot);
    distances = hn::Add(distances, x);
    squares = hn::MulAdd(x, x, squares);
  }

  /// Turns the two sums into the mean, and the sum of squared distances from it.
  template <class D, class V>
  static HWY_INLINE void conclude(D d, V pivot, V count, V& distances, V& squares) {
    const V shift = hn::Div(distances, count);
    squares = hn::NegMulAdd(distances, shift, squares);
    squares = hn::IfThenZeroElse(hn::Lt(squares, hn::Zero(d)), squares);
    distances = hn::Add(pivot, shift);
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
