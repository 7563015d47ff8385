// Every built-in statistic, in full: a line in one of the two lists, and a `statistic_rule`.
//
// A rule has the type that it `reads`, its `result`, a way of `accumulating`, and `finish`, which
// turns a vector of finished groups into results. A public reduction also has a `reference`.
#ifndef WEFT_REDUCTIONS

/// The public reductions, each with the `typing` rule of its operand.
#define WEFT_REDUCTIONS(each)                                                       \
  each(sum, arithmetic) each(mean, real) each(variance, real) each(max, arithmetic) \
      each(min, arithmetic) each(any, logical) each(all, logical) each(prod, arithmetic)

/// The statistics that other ops are spelled in.
#define WEFT_INNER_STATISTICS(each)                                                         \
  each(finite, predicate) each(norm, predicate) each(inverse_sum, real) each(log_sum, real) \
      each(inverse_rms, real) each(normalizer, real) each(moments, real)

#include <weft/backend/abi/statistic.hpp>
#include <weft/backend/abi/target.hpp>

#include <cmath>
#include <functional>
#include <numeric>

#define WEFT_NAME(name, rule) name,

namespace weft {

enum class reduction { WEFT_REDUCTIONS(WEFT_NAME) };

namespace detail {

enum class summary : std::uint8_t { WEFT_REDUCTIONS(WEFT_NAME) WEFT_INNER_STATISTICS(WEFT_NAME) };

/// The results of `moments`; `normalizer` has the first four. `(x - centre) * scale + offset` is
/// the standardized x: `centre` is the mean as rounded, and `offset` makes up for that rounding.
enum class field { centre, scale, offset, mean, variance, count };

/// The library's build of a statistic, for elements of this type.
statistic statistic_for(target_id target, summary kind, dtype type, double epsilon = 0);

}  // namespace detail
}  // namespace weft

#undef WEFT_NAME
#endif

#if defined(WEFT_OPS_STATISTICS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_STATISTICS_INL_H
#undef WEFT_OPS_STATISTICS_INL_H
#else
#define WEFT_OPS_STATISTICS_INL_H
#endif

#include <weft/backend/simd/loop-inl.h>
#include <weft/backend/simd/math-inl.h>
#include <weft/backend/simd/pooling-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

// Ways of accumulating. Each `combine`s the `term` of every element, in vectors of `lane`s,
// starting from `identity`. The term of the identity is the identity, so that it can fill spare
// lanes.

template <class Lane>
struct adding {
  using lane = Lane;
  static constexpr lane identity = 0;
  static HWY_INLINE auto term(auto, auto x) { return x; }
  static HWY_INLINE auto combine(auto, auto a, auto b) { return hn::Add(a, b); }
};

struct adding_squares : adding<double> {
  static HWY_INLINE auto term(auto, auto x) { return hn::Mul(x, x); }
};

template <class Lane>
struct multiplying : adding<Lane> {
  static constexpr Lane identity = 1;
  static HWY_INLINE auto combine(auto, auto a, auto b) { return hn::Mul(a, b); }
};

template <class T, bool Largest>
struct comparing {
  using lane = lane_t<T>;
  static constexpr lane identity = [] {
    if constexpr (std::integral<T>) {
      return Largest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
    } else {
      // As bits, since compilers warn of an infinity under -ffast-math.
      return std::bit_cast<T>(hwy::ExponentMask<T>() | (Largest ? hwy::SignMask<T>() : 0));
    }
  }();
  static HWY_INLINE auto term(auto, auto x) { return x; }
  static HWY_INLINE auto combine(auto d, auto a, auto b) {
    return Largest ? maximum(d, a, b) : minimum(d, a, b);
  }
};

/// As integers, the bits of magnitudes put infinity above every number and NaN above that.
template <class Lane>
struct comparing_magnitudes : adding<Lane> {
  static HWY_INLINE auto term(auto, auto x) { return hn::Abs(x); }
  static HWY_INLINE auto combine(auto d, auto a, auto b) {
    const hn::RebindToSigned<decltype(d)> bits;
    return hn::BitCast(d, hn::Max(hn::BitCast(bits, a), hn::BitCast(bits, b)));
  }
};

/// What a rule has unless it says otherwise.
template <class T, class Accumulating>
struct usual_rule {
  using reads = compute_t<T>;
  using result = compute_t<T>;
  using accumulating = Accumulating;
  static constexpr int fields = 1;
  static HWY_INLINE void finish(auto, const auto& groups) { groups.write(groups.total()); }
};

using elements = std::span<const double>;

template <class T>
struct statistic_rule<summary::sum, T> : usual_rule<T, adding<total_t<compute_t<T>>>> {
  using result = std::conditional_t<real_element<T>, compute_t<T>, total_t<compute_t<T>>>;
  static double reference(elements x) { return std::accumulate(x.begin(), x.end(), 0.0); }
};

template <class T>
struct statistic_rule<summary::prod, T> : usual_rule<T, multiplying<total_t<compute_t<T>>>> {
  using result = typename statistic_rule<summary::sum, T>::result;
  static double reference(elements x) {
    return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies{});
  }
};

template <class T>
struct statistic_rule<summary::mean, T> : usual_rule<T, adding<double>> {
  static HWY_INLINE void finish(auto, const auto& groups) {
    groups.write(hn::Div(groups.total(), groups.divisor()));
  }
  static double reference(elements x) {
    return x.empty() ? 0 : std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
  }
};

/// The biased estimate.
template <class T>
struct statistic_rule<summary::variance, T> : usual_rule<T, moments_rule> {
  static HWY_INLINE void finish(auto, const auto& groups) {
    groups.write(hn::Div(groups.spread(), groups.divisor()));
  }
  static double reference(elements x) {
    const double mean = statistic_rule<summary::mean, T>::reference(x);
    double squares = 0;
    for (const double each : x) squares += (each - mean) * (each - mean);
    return x.empty() ? 0 : squares / static_cast<double>(x.size());
  }
};

template <class T, bool Largest>
struct extreme_rule : usual_rule<T, comparing<compute_t<T>, Largest>> {
  static double reference(elements x) {
    auto best = static_cast<double>(extreme_rule::accumulating::identity);
    for (const double each : x) {
      if (!(Largest ? each <= best : each >= best)) best = each;
      if (!(best <= each || best >= each)) break;  // NaN
    }
    return best;
  }
};

template <class T>
struct statistic_rule<summary::max, T> : extreme_rule<T, true> {};

template <class T>
struct statistic_rule<summary::min, T> : extreme_rule<T, false> {};

template <class T>
struct statistic_rule<summary::any, T> : extreme_rule<bool, true> {
  static double reference(elements x) { return std::ranges::count(x, 0.0) < std::ssize(x) ? 1 : 0; }
};

template <class T>
struct statistic_rule<summary::all, T> : extreme_rule<bool, false> {
  static double reference(elements x) { return std::ranges::count(x, 0.0) == 0 ? 1 : 0; }
};

/// The totals of many arrays read half precision as it is, and integers as doubles.
template <class T>
using real_or_double = std::conditional_t<real_element<T>, T, double>;

template <class T>
struct statistic_rule<summary::finite, T>
    : usual_rule<T, comparing_magnitudes<compute_t<real_or_double<T>>>> {
  using reads = real_or_double<T>;
  using result = bool;
  static HWY_INLINE void finish(auto d, const auto& groups) {
    groups.write(hn::IfThenElseZero(is_finite(d, groups.total()), hn::Set(d, 1)));
  }
};

template <class T>
struct statistic_rule<summary::norm, T> : usual_rule<double, adding_squares> {
  using reads = real_or_double<T>;
  static HWY_INLINE void finish(auto, const auto& groups) {
    groups.write(hn::Sqrt(groups.total()));
  }
};

template <class T>
struct statistic_rule<summary::inverse_sum, T> : usual_rule<T, adding<double>> {
  static HWY_INLINE void finish(auto d, const auto& groups) {
    groups.write(hn::Div(hn::Set(d, 1), groups.total()));
  }
};

template <class T>
struct statistic_rule<summary::log_sum, T> : usual_rule<T, adding<double>> {
  static HWY_INLINE void finish(auto d, const auto& groups) {
    groups.write(log(d, groups.total()));
  }
};

/// `1 / sqrt(sum / count + epsilon)`, kept finite so that a constant group gives 0 with no epsilon.
template <class T, class D, class V>
HWY_INLINE V inverse_root(D d, V sum, V count, double epsilon) {
  const V largest = hn::Set(d, std::numeric_limits<T>::max());
  const V added = hn::Set(d, epsilon);
  // One division does for floats, whose sums leave the quotient far from double's limits.
  const V inverse = std::same_as<T, float>
                        ? hn::Sqrt(hn::Div(count, hn::MulAdd(count, added, sum)))
                        : hn::Div(hn::Set(d, 1), hn::Sqrt(hn::Add(hn::Div(sum, count), added)));
  return hn::IfThenElse(hn::Gt(inverse, largest), largest, inverse);
}

template <class T>
struct statistic_rule<summary::inverse_rms, T> : usual_rule<T, adding_squares> {
  static HWY_INLINE void finish(auto d, const auto& groups) {
    groups.write(inverse_root<T>(d, groups.total(), groups.divisor(), groups.epsilon));
  }
};

template <class T>
struct statistic_rule<summary::normalizer, T> : usual_rule<T, moments_rule> {
  static constexpr int fields = 4;
  static constexpr bool may_sum_in_float = std::same_as<T, float>;

  static HWY_INLINE void finish(auto d, const auto& groups) {
    const auto mean = groups.total();
    const auto scale = inverse_root<T>(d, groups.spread(), groups.divisor(), groups.epsilon);
    // Floats so far apart that `x - mean` could overflow are not centred.
    constexpr double too_wide = std::same_as<T, float> ? 0x1p255 : HUGE_VAL;
    const auto centre = hn::IfThenZeroElse(hn::Gt(groups.spread(), hn::Set(d, too_wide)), mean);
    groups.write(hn::Mul(hn::Sub(groups.write(centre, field::centre), mean), scale), field::offset);
    groups.write(scale, field::scale);
    groups.write(mean, field::mean);
  }
};

template <class T>
struct statistic_rule<summary::moments, T> : statistic_rule<summary::normalizer, T> {
  static constexpr int fields = 6;

  static HWY_INLINE void finish(auto d, const auto& groups) {
    statistic_rule<summary::normalizer, T>::finish(d, groups);
    groups.write(hn::Div(groups.spread(), groups.divisor()), field::variance);
    groups.write(groups.count(), field::count);
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
