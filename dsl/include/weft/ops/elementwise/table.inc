// Every built-in elementwise op, in full. The includer defines what a row becomes:
//
//   WEFT_OP(name, typing rule, cost in multiply-adds, (operands), vector code, formula, members...)
//   WEFT_VJP(name, (operands), the gradient by each..., given `g` by the result `out`)
//
// In the vector code `d` describes the operands' lanes, and a truth value is an int32 lane of all
// ones or zeros. The formula is the textbook's, for `weft::reference`. Each op gets a tag `name_op`,
// a function and an adaptor.

#define WEFT_UNWRAP(...) __VA_ARGS__
#ifndef WEFT_OP
#define WEFT_OP(...)
#endif
#ifndef WEFT_VJP
#define WEFT_VJP(...)
#endif

WEFT_OP(add, arithmetic, 1, (auto a, auto b), hn::Add(a, b), a + b)
WEFT_VJP(add, (auto a, auto b), g, g)
WEFT_OP(subtract, arithmetic, 1, (auto a, auto b), hn::Sub(a, b), a - b)
WEFT_VJP(subtract, (auto a, auto b), g, -g)
WEFT_OP(multiply, arithmetic, 1, (auto a, auto b), hn::Mul(a, b), a * b)
WEFT_VJP(multiply, (auto a, auto b), times(g, b), times(g, a))
WEFT_OP(divide, real, 6, (auto a, auto b), hn::Div(a, b), a / b)
WEFT_VJP(divide, (auto a, auto b), times(g, 1 / b), times(g, -out / b))
WEFT_OP(negative, arithmetic, 1, (auto x), math::negated(d, x), -x)
WEFT_VJP(negative, (auto x), -g)
WEFT_OP(abs, arithmetic, 1, (auto x), math::magnitude(d, x), x <= 0 ? 0 - x : x)
WEFT_VJP(abs, (auto x), times(g, sign(x)))
WEFT_OP(square, arithmetic, 1, (auto x), hn::Mul(x, x), x * x)
WEFT_VJP(square, (auto x), times(g, 2 * x))
WEFT_OP(sign, arithmetic, 3, (auto x), math::sign(d, x), x > 0 ? 1 : x < 0 ? decltype(x)(-1) : x)
WEFT_VJP(sign, (auto x), no_gradient)
WEFT_OP(floor, arithmetic, 1, (auto x), math::floor(d, x), if_real(std::floor, x))
WEFT_VJP(floor, (auto x), no_gradient)
WEFT_OP(ceil, arithmetic, 1, (auto x), math::ceil(d, x), if_real(std::ceil, x))
WEFT_VJP(ceil, (auto x), no_gradient)
WEFT_OP(round, arithmetic, 1, (auto x), math::round(d, x), if_real(std::nearbyint, x))
WEFT_VJP(round, (auto x), no_gradient)
WEFT_OP(remainder, arithmetic, 16, (auto x, auto y), math::remainder(d, x, y), modulo(x, y))
WEFT_VJP(remainder, (auto x, auto y), g, times(g, round((out - x) / y)))
WEFT_OP(relu, arithmetic, 1, (auto x), hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x), larger(x, 0))
WEFT_VJP(relu, (auto x), where(x <= 0, 0, g))

WEFT_OP(minimum, arithmetic, 1, (auto a, auto b), math::minimum(d, a, b), smaller(a, b),
        static constexpr bool takes_bounds = true;)
WEFT_VJP(minimum, (auto a, auto b), where(a > b, 0, where(a == b, g * 0.5, g)), where(b > a, 0, where(a == b, g * 0.5, g)))
WEFT_OP(maximum, arithmetic, 1, (auto a, auto b), math::maximum(d, a, b), larger(a, b),
        static constexpr bool takes_bounds = true;)
WEFT_VJP(maximum, (auto a, auto b), where(a < b, 0, where(a == b, g * 0.5, g)), where(b < a, 0, where(a == b, g * 0.5, g)))
WEFT_OP(clamp, arithmetic, 2, (auto x, auto low, auto high),
        math::minimum(d, math::maximum(d, x, low), high),
        smaller(larger(x, low), high),
        static constexpr bool takes_bounds = true;)
WEFT_VJP(clamp, (auto x, auto low, auto high), where(x >= low && x <= high, g, 0),
         where(x < low && low <= high, g, 0), where(maximum(x, low) > high, g, 0))

WEFT_OP(equal, comparison, 1, (auto a, auto b), math::from_mask(d, hn::Eq(a, b)), a == b)
WEFT_OP(not_equal, comparison, 1, (auto a, auto b), hn::Not(math::from_mask(d, hn::Eq(a, b))), a != b)
WEFT_OP(less, comparison, 1, (auto a, auto b), math::from_mask(d, hn::Lt(a, b)), a < b)
WEFT_OP(greater, comparison, 1, (auto a, auto b), math::from_mask(d, hn::Lt(b, a)), a > b)
WEFT_OP(less_equal, comparison, 1, (auto a, auto b),
        math::from_mask(d, hn::Or(hn::Lt(a, b), hn::Eq(a, b))), a <= b)
WEFT_OP(greater_equal, comparison, 1, (auto a, auto b),
        math::from_mask(d, hn::Or(hn::Lt(b, a), hn::Eq(a, b))), a >= b)

WEFT_OP(logical_and, logical, 1, (auto a, auto b), hn::And(a, b), a != 0 && b != 0)
WEFT_OP(logical_or, logical, 1, (auto a, auto b), hn::Or(a, b), a != 0 || b != 0)
WEFT_OP(logical_not, logical, 1, (auto x), hn::Not(x), x == 0)
WEFT_OP(where, selection, 1, (auto condition, auto a, auto b),
        hn::IfThenElse(math::to_mask(d, condition), a, b), condition != 0 ? a : b)
WEFT_VJP(where, (auto condition, auto a, auto b), no_gradient, where(condition, g, 0), where(condition, 0, g))

WEFT_OP(isnan, predicate, 1, (auto x), math::from_mask(d, math::is_nan(d, x)), std::isnan(x))
WEFT_OP(isinf, predicate, 1, (auto x), math::from_mask(d, math::is_inf(d, x)), std::isinf(x))
WEFT_OP(isfinite, predicate, 1, (auto x), math::from_mask(d, math::is_finite(d, x)), std::isfinite(x))

WEFT_OP(sqrt, real, 8, (auto x), hn::Sqrt(x), std::sqrt(x))
WEFT_VJP(sqrt, (auto x), times(g, 0.5 / out))
WEFT_OP(rsqrt, real, 14, (auto x), hn::Div(hn::Set(d, 1), hn::Sqrt(x)), 1 / std::sqrt(x))
WEFT_VJP(rsqrt, (auto x), times(g, -0.5 * out / x))
WEFT_OP(exp, real, 14, (auto x), math::exp(d, x), std::exp(x))
WEFT_VJP(exp, (auto x), times(g, out))
WEFT_OP(log, real, 22, (auto x), math::log(d, x), std::log(x))
WEFT_VJP(log, (auto x), times(g, 1 / x))
WEFT_OP(expm1, real, 20, (auto x), math::expm1(d, x), std::expm1(x))
WEFT_VJP(expm1, (auto x), times(g, exp(x)))
WEFT_OP(log1p, real, 32, (auto x), math::log1p(d, x), std::log1p(x))
WEFT_VJP(log1p, (auto x), times(g, 1 / (1 + x)))
WEFT_OP(sin, real, 20, (auto x), math::of_angle<math::circular::sin>(d, x), std::sin(x))
WEFT_VJP(sin, (auto x), times(g, cos(x)))
WEFT_OP(cos, real, 20, (auto x), math::of_angle<math::circular::cos>(d, x), std::cos(x))
WEFT_VJP(cos, (auto x), times(g, -sin(x)))
WEFT_OP(tan, real, 28, (auto x), math::of_angle<math::circular::tan>(d, x), std::tan(x))
WEFT_VJP(tan, (auto x), times(g, 1 + square(out)))
WEFT_OP(atan, real, 28, (auto x), math::atan2(d, x, hn::Set(d, 1)), std::atan(x))
WEFT_VJP(atan, (auto x), times(g, 1 / (1 + square(x))))
WEFT_OP(atan2, real, 32, (auto y, auto x), math::atan2(d, y, x), std::atan2(y, x))
WEFT_VJP(atan2, (auto y, auto x), times(g, x / (square(x) + square(y))), times(g, -y / (square(x) + square(y))))
WEFT_OP(pow, real, 100, (auto x, auto y), math::pow_in_double(d, x, y), std::pow(x, y),
        static constexpr bool wide = true;)
WEFT_VJP(pow, (auto x, auto y), times(g, times(y, pow(x, y - 1))), times(g, where(x == 0, 0, out * log(x))))
WEFT_OP(tanh, real, 24, (auto x), math::tanh(d, x), std::tanh(x))
WEFT_VJP(tanh, (auto x), times(g, 1 - square(out)))
WEFT_OP(erf, real, 28, (auto x), math::erf(d, x), std::erf(x))
WEFT_VJP(erf, (auto x), times(g, 2 * std::numbers::inv_sqrtpi * exp(-square(x))))
WEFT_OP(sigmoid, real, 18, (auto x), math::sigmoid(d, x), logistic(x))
WEFT_VJP(sigmoid, (auto x), times(g, out * (1 - out)))
WEFT_OP(softplus, real, 30, (auto x), math::softplus(d, x),
        larger(x, 0) + std::log1p(std::exp(-std::abs(x))))
WEFT_VJP(softplus, (auto x), times(g, sigmoid(x)))
WEFT_OP(silu, real, 16, (auto x), math::silu(d, x), gated(x, logistic(x)))
WEFT_VJP(silu, (auto x), times(g, gated_slope(x, sigmoid(x), 1)))
WEFT_OP(gelu, real, 20, (auto x), math::gelu(d, x), gated(x, std::erfc(-x / std::numbers::sqrt2) / 2))
WEFT_VJP(gelu, (auto x), times(g, 0.5 + 0.5 * erf(x * (1 / std::numbers::sqrt2)) +
                              times(exp(-0.5 * square(x)), x * (std::numbers::inv_sqrtpi / std::numbers::sqrt2))))

// The gate is (1 + tanh) / 2, in a form that cannot cancel.
WEFT_OP(gelu_tanh, real, 24, (auto x), math::gelu_tanh(d, x),
        gated(x, logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x))))
WEFT_VJP(gelu_tanh, (auto x), times(g, gated_slope(x, sigmoid(x * (tanh_gate + 0.044715 * tanh_gate * square(x))),
                                               tanh_gate + 3 * 0.044715 * tanh_gate * square(x))))

// These have no function of their own.
#ifndef WEFT_FUNCTIONS_ONLY
// What `times` makes.
WEFT_OP(chain, real, 2, (auto a, auto b), hn::IfThenZeroElse(hn::Eq(a, hn::Zero(d)), hn::Mul(a, b)),
        a == 0 ? 0 : a * b)
WEFT_VJP(chain, (auto a, auto b), times(g, b), times(g, a))

// Clears what is not finite where a gradient does not reach.
WEFT_OP(screen, real, 3, (auto x, auto reach),
        hn::IfThenElseZero(hn::Or(math::is_finite(d, x), hn::Gt(reach, hn::Zero(d))), x),
        std::isfinite(x) || reach > 0 ? x : 0)

// The last step of every norm.
WEFT_OP(standardize, real, 2, (auto x, auto centre, auto scale, auto offset),
        hn::MulAdd(hn::Sub(x, centre), scale, offset), (x - centre) * scale + offset)
WEFT_VJP(standardize, (auto x, auto centre, auto scale, auto offset), times(g, scale), -times(g, scale), times(g, x - centre), g)
#endif

#undef WEFT_OP
#undef WEFT_VJP
#undef WEFT_UNWRAP
#undef WEFT_FUNCTIONS_ONLY
