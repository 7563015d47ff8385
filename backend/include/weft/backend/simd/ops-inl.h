// The vector code of each elementwise op: one overload of `apply` for each tag.
// `d` describes the operands' lanes. Truth values are int32 lanes of all ones or zeros.
#if defined(WEFT_VECTOR_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_VECTOR_OPS_INL_H
#undef WEFT_VECTOR_OPS_INL_H
#else
#define WEFT_VECTOR_OPS_INL_H
#endif

#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/simd/math-inl.h>
#include <weft/backend/abi/build_tag.hpp>
#include <weft/backend/abi/elementwise_op.hpp>

#include <hwy/highway.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace weft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// weft's vector maths, such as `math::exp(d, x)`, for use in `apply`.
namespace math = detail::HWY_NAMESPACE;

/// The first argument of `apply`. It leads lookup here, also to overloads that users add later, and
/// keeps the overloads of files with different flags apart.
template <class Build>
struct built_for {};
using target = built_for<detail::build_tag>;

#define WEFT_APPLY(function, ...) \
  template <class D, class V>     \
  HWY_INLINE auto apply(target, function##_op, [[maybe_unused]] D d, __VA_ARGS__)

// clang-format off
WEFT_APPLY(add, V a, V b) { return hn::Add(a, b); }
WEFT_APPLY(subtract, V a, V b) { return hn::Sub(a, b); }
WEFT_APPLY(multiply, V a, V b) { return hn::Mul(a, b); }
WEFT_APPLY(detail::multiply_add, V a, V b, V c) { return hn::MulAdd(a, b, c); }
WEFT_APPLY(detail::add_multiply, V a, V b, V c) { return hn::MulAdd(b, c, a); }
WEFT_APPLY(divide, V a, V b) { return hn::Div(a, b); }
WEFT_APPLY(negative, V x) {
  if constexpr (std::is_unsigned_v<hn::TFromD<D>>) return hn::Sub(hn::Zero(d), x);
  else return hn::Neg(x);
}
WEFT_APPLY(abs, V x) {
  if constexpr (std::is_unsigned_v<hn::TFromD<D>>) return x;
  else return hn::Abs(x);
}
WEFT_APPLY(minimum, V a, V b) { return math::minimum(d, a, b); }
WEFT_APPLY(maximum, V a, V b) { return math::maximum(d, a, b); }
WEFT_APPLY(clamp, V x, V low, V high) { return math::minimum(d, math::maximum(d, x, low), high); }
WEFT_APPLY(relu, V x) { return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x); }

WEFT_APPLY(equal, V a, V b) { return math::from_mask(d, hn::Eq(a, b)); }
WEFT_APPLY(not_equal, V a, V b) { return hn::Not(math::from_mask(d, hn::Eq(a, b))); }
WEFT_APPLY(less, V a, V b) { return math::from_mask(d, hn::Lt(a, b)); }
WEFT_APPLY(greater, V a, V b) { return math::from_mask(d, hn::Lt(b, a)); }
WEFT_APPLY(less_equal, V a, V b) { return math::from_mask(d, hn::Or(hn::Lt(a, b), hn::Eq(a, b))); }
WEFT_APPLY(greater_equal, V a, V b) { return apply(target{}, less_equal_op{}, d, b, a); }
WEFT_APPLY(logical_and, V a, V b) { return hn::And(a, b); }
WEFT_APPLY(logical_or, V a, V b) { return hn::Or(a, b); }
WEFT_APPLY(logical_not, V x) { return hn::Not(x); }
WEFT_APPLY(where, hn::Vec<math::tag_t<bool, D>> condition, V a, V b) {
  return hn::IfThenElse(math::to_mask(d, condition), a, b);
}
WEFT_APPLY(isnan, V x) { return math::from_mask(d, math::is_nan(d, x)); }
WEFT_APPLY(isinf, V x) { return math::from_mask(d, math::is_inf(d, x)); }
WEFT_APPLY(isfinite, V x) { return math::from_mask(d, math::is_finite(d, x)); }

WEFT_APPLY(sqrt, V x) { return hn::Sqrt(x); }
WEFT_APPLY(rsqrt, V x) { return hn::Div(hn::Set(d, 1), hn::Sqrt(x)); }
WEFT_APPLY(exp, V x) { return math::exp(d, x); }
WEFT_APPLY(log, V x) { return math::log(d, x); }
WEFT_APPLY(tanh, V x) { return math::tanh(d, x); }
WEFT_APPLY(erf, V x) { return math::erf(d, x); }
WEFT_APPLY(sigmoid, V x) { return math::sigmoid(d, x); }
WEFT_APPLY(softplus, V x) { return math::softplus(d, x); }
WEFT_APPLY(silu, V x) { return math::silu(d, x); }
WEFT_APPLY(gelu, V x) { return math::gelu(d, x); }
WEFT_APPLY(gelu_tanh, V x) { return math::gelu_tanh(d, x); }
WEFT_APPLY(standardize, V x, V centre, V scale, V offset) {
  return hn::MulAdd(hn::Sub(x, centre), scale, offset);
}
// clang-format on

WEFT_APPLY(pow, V x, V y) {
  using T = hn::TFromD<D>;
  const hn::Rebind<double, D> wide;
  return math::convert<T, double>(
      d, math::pow<T>(wide, math::convert<double, T>(d, x), math::convert<double, T>(d, y)));
}

#undef WEFT_APPLY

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
