// The vector code of the built-in elementwise ops: one overload of `apply` for each tag.
#if defined(WEFT_OPS_APPLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_OPS_APPLY_INL_H
#undef WEFT_OPS_APPLY_INL_H
#else
#define WEFT_OPS_APPLY_INL_H
#endif

#include <weft/backend/simd/evaluate-inl.h>
#include <weft/backend/simd/math-inl.h>
#include <weft/ops/elementwise/tags.hpp>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

#define WEFT_OP(function, rule, cost, operands, vector, ...)                                    \
  HWY_INLINE auto apply(target, function##_op, [[maybe_unused]] auto d, WEFT_UNWRAP operands) { \
    return vector;                                                                              \
  }
#include <weft/ops/elementwise/table.inc>

template <class Function, class D, class... Vs>
HWY_INLINE auto apply(target, const scalar_op<Function>& op, D d, Vs... operands) {
  using T = hn::TFromD<D>;
  using lanes = std::array<T, hn::MaxLanes(D{})>;
  return [&](std::conditional_t<true, lanes, Vs>... inputs) HWY_ATTR {
    (hn::StoreU(operands, d, inputs.data()), ...);
    lanes results{};
    for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane) {
      results[lane] = static_cast<T>(op.function(inputs[lane]...));
    }
    return hn::LoadU(d, results.data());
  }(std::conditional_t<true, lanes, Vs>{}...);
}

}  // namespace weft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
