// What each built-in statistic does with its elements.
//
// A rule keeps two running values, `a` and `b`, in vectors of its `lane` type. It says how a
// vector of elements updates them, how two of them combine, and how two finished groups merge.
#if defined(WEFT_KERNELS_REDUCER_RULES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_REDUCER_RULES_INL_H
#undef WEFT_KERNELS_REDUCER_RULES_INL_H
#else
#define WEFT_KERNELS_REDUCER_RULES_INL_H
#endif

#include <weft/backend/simd/partial-inl.h>

#include <cmath>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// One group, in the form that is saved and merged.
template <class Wide>
struct group_state {
  Wide a;
  Wide b;
  double count;
};

template <class T>
using wide_t = std::conditional_t<std::integral<T>, T, double>;

template <class D, class V>
HWY_INLINE hn::Vec<D> widen(D d, V x) {
  if constexpr (std::same_as<V, hn::Vec<D>>) {
    return x;
  } else {
    return hn::PromoteTo(d, x);
  }
}

/// Both running values add up, from zero.
template <class T, class Lane = wide_t<T>>
struct additive_rule {
  using element = T;
  using lane = Lane;
  using state = group_state<wide_t<T>>;
  static constexpr bool centred = false;
  static constexpr bool uses_b = false;
  static constexpr Lane identity = 0;

  template <class V>
  static HWY_INLINE V combine(V a, V other) {
    return hn::Add(a, other);
  }

  static void merge(state& into, const state& next) {
    if constexpr (std::integral<T>) {
      __builtin_add_overflow(into.a, next.a, &into.a);  // Integers wrap.
    } else {
      into.a += next.a;
    }
  }
};

template <class T>
struct sum_rule : additive_rule<T> {
  template <class D, class V>
  static HWY_INLINE void step(D, V x, V& a, V&) {
    a = hn::Add(a, x);
  }
};

template <class T>
struct squares_rule : additive_rule<T> {
  template <class D, class V>
  static HWY_INLINE void step(D, V x, V& a, V&) {
    a = hn::MulAdd(x, x, a);
  }
};

/// `x - x` is zero, or NaN if x is not finite.
template <class T>
struct finite_rule : additive_rule<T, T> {
  template <class D, class V>
  static HWY_INLINE void step(D, V x, V& a, V&) {
    a = hn::Add(a, hn::Sub(x, x));
  }
};

/// Sums the distances from the group's first element, and their squares, so that a large mean
/// cancels before it can swamp the variance. (If that element is not finite, they are from 0.) A
/// finished group holds its mean in `a` and the sum of squared distances from that mean in `b`.
template <class T>
struct moments_rule : additive_rule<T> {
  static constexpr bool centred = true;
  static constexpr bool uses_b = true;

  template <class D, class V>
  static HWY_INLINE void step(D, V x, V& a, V& b) {
    a = hn::Add(a, x);
    b = hn::MulAdd(x, x, b);
  }

  static void merge(group_state<double>& into, const group_state<double>& next) {
    if (next.count == 0) return;
    const double distance = next.a - into.a;
    const double share = next.count / (into.count + next.count);
    // An infinite mean absorbs a finite one, as in a plain sum.
    into.a += std::isfinite(distance) ? distance * share : next.a;
    into.b += next.b + distance * (distance * (share * into.count));
  }
};

/// Whether `Max` passes NaN on differs between CPUs, so `b` turns NaN when one is seen.
template <class T, bool Largest>
struct extreme_rule {
  using element = T;
  using lane = T;
  using state = group_state<wide_t<T>>;
  using range = std::numeric_limits<T>;
  static constexpr bool centred = false;
  static constexpr bool uses_b = !std::integral<T>;
  static constexpr T identity = std::integral<T> ? (Largest ? range::min() : range::max())
                                : Largest        ? T{} - range::infinity()
                                                 : range::infinity();

  template <class V>
  static HWY_INLINE V combine(V a, V other) {
    return Largest ? hn::Max(a, other) : hn::Min(a, other);
  }

  template <class D, class V>
  static HWY_INLINE void step(D, V x, V& a, V& b) {
    a = combine(a, x);
    if constexpr (uses_b) b = hn::IfThenElse(hn::Eq(x, x), b, x);
  }

  static void merge(state& into, const state& next) {
    into.a = Largest ? std::max(into.a, next.a) : std::min(into.a, next.a);
    into.b += next.b;
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
