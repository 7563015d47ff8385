// Picks the arithmetic of each built-in statistic, on one target.
#if defined(WEFT_KERNELS_REDUCERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_REDUCERS_INL_H
#undef WEFT_KERNELS_REDUCERS_INL_H
#else
#define WEFT_KERNELS_REDUCERS_INL_H
#endif

#include "kernels/reduce/float_moments-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

template <class Rule, class Stored = typename Rule::element>
inline const rule_reducer<Rule, Stored> reducer_of;

inline const float_moments<16> moments_in_float;

template <class Half>
const reducer& half_reducer(summary kind) {
  if (kind == summary::finite) return reducer_of<finite_rule<float>, Half>;
  return reducer_of<squares_rule<float>, Half>;
}

template <class T>
const reducer& builtin_reducer(summary kind) {
  if (kind == summary::max) return reducer_of<extreme_rule<T, true>>;
  if (kind == summary::min) return reducer_of<extreme_rule<T, false>>;
  if constexpr (!std::integral<T>) {
    switch (kind) {
      case summary::finite: return reducer_of<finite_rule<T>>;
      case summary::norm:
      case summary::inverse_rms: return reducer_of<squares_rule<T>>;
      case summary::normalizer:
      case summary::moments:
        if (std::same_as<T, float>) return moments_in_float;
        [[fallthrough]];
      case summary::variance: return reducer_of<moments_rule<T>>;
      default: break;
    }
  }
  return reducer_of<sum_rule<T>>;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
