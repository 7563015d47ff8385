// Every built-in elementwise op, in full. The includer defines what a row becomes:
//
//   WEFT_OP(name, typing rule, cost in multiply-adds, (operands), vector code, formula, members...)
//
// In the vector code `d` describes the operands' lanes, and a truth value is an int32 lane of all
// ones or zeros. The formula is the textbook's, for `weft::reference`. Each op gets a tag `name_op`,
// a function and an adaptor.

#define WEFT_UNWRAP(...) __VA_ARGS__

WEFT_OP(add, arithmetic, 1, (auto a, auto b), hn::Add(a, b), a + b)
WEFT_OP(subtract, arithmetic, 1, (auto a, auto b), hn::Sub(a, b), a - b)
WEFT_OP(multiply, arithmetic, 1, (auto a, auto b), hn::Mul(a, b), a * b)
WEFT_OP(divide, real, 6, (auto a, auto b), hn::Div(a, b), a / b)
WEFT_OP(negative, arithmetic, 1, (auto x), math::negated(d, x), -x)
WEFT_OP(abs, arithmetic, 1, (auto x), math::magnitude(d, x), x <= 0 ? 0 - x : x)
WEFT_OP(square, arithmetic, 1, (auto x), hn::Mul(x, x), x * x)
WEFT_OP(sign, arithmetic, 3, (auto x), math::sign(d, x), x > 0 ? 1 : x < 0 ? decltype(x)(-1) : x)
WEFT_OP(floor, arithmetic, 1, (auto x), math::floor(d, x), if_real(std::floor, x))
WEFT_OP(ceil, arithmetic, 1, (auto x), math::ceil(d, x), if_real(std::ceil, x))
WEFT_OP(round, arithmetic, 1, (auto x), math::round(d, x), if_real(std::nearbyint, x))
WEFT_OP(remainder, arithmetic, 16, (auto x, auto y), math::remainder(d, x, y), modulo(x, y))
WEFT_OP(relu, arithmetic, 1, (auto x), hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x), larger(x, 0))

WEFT_OP(minimum, arithmetic, 1, (auto a, auto b), math::minimum(d, a, b), smaller(a, b),
        static constexpr bool takes_bounds = true;)
WEFT_OP(maximum, arithmetic, 1, (auto a, auto b), math::maximum(d, a, b), larger(a, b),
        static constexpr bool takes_bounds = true;)
WEFT_OP(clamp, arithmetic, 2, (auto x, auto low, auto high),
        math::minimum(d, math::maximum(d, x, low), high),
        smaller(larger(x, low), high),
        static constexpr bool takes_bounds = true;)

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

WEFT_OP(isnan, predicate, 1, (auto x), math::from_mask(d, math::is_nan(d, x)), std::isnan(x))
WEFT_OP(isinf, predicate, 1, (auto x), math::from_mask(d, math::is_inf(d, x)), std::isinf(x))
WEFT_OP(isfinite, predicate, 1, (auto x), math::from_mask(d, math::is_finite(d, x)), std::isfinite(x))

WEFT_OP(sqrt, real, 8, (auto x), hn::Sqrt(x), std::sqrt(x))
WEFT_OP(rsqrt, real, 14, (auto x), hn::Div(hn::Set(d, 1), hn::Sqrt(x)), 1 / std::sqrt(x))
WEFT_OP(exp, real, 14, (auto x), math::exp(d, x), std::exp(x))
WEFT_OP(log, real, 22, (auto x), math::log(d, x), std::log(x))
WEFT_OP(expm1, real, 20, (auto x), math::expm1(d, x), std::expm1(x))
WEFT_OP(log1p, real, 32, (auto x), math::log1p(d, x), std::log1p(x))
WEFT_OP(sin, real, 20, (auto x), math::of_angle<math::circular::sin>(d, x), std::sin(x))
WEFT_OP(cos, real, 20, (auto x), math::of_angle<math::circular::cos>(d, x), std::cos(x))
WEFT_OP(tan, real, 28, (auto x), math::of_angle<math::circular::tan>(d, x), std::tan(x))
WEFT_OP(atan, real, 28, (auto x), math::atan2(d, x, hn::Set(d, 1)), std::atan(x))
WEFT_OP(atan2, real, 32, (auto y, auto x), math::atan2(d, y, x), std::atan2(y, x))
WEFT_OP(pow, real, 100, (auto x, auto y), math::pow_in_double(d, x, y), std::pow(x, y),
        static constexpr bool wide = true;)
WEFT_OP(tanh, real, 24, (auto x), math::tanh(d, x), std::tanh(x))
WEFT_OP(erf, real, 28, (auto x), math::erf(d, x), std::erf(x))
WEFT_OP(sigmoid, real, 18, (auto x), math::sigmoid(d, x), logistic(x))
WEFT_OP(softplus, real, 30, (auto x), math::softplus(d, x),
        larger(x, 0) + std::log1p(std::exp(-std::abs(x))))
WEFT_OP(silu, real, 16, (auto x), math::silu(d, x), gated(x, logistic(x)))
WEFT_OP(gelu, real, 20, (auto x), math::gelu(d, x), gated(x, std::erfc(-x / std::numbers::sqrt2) / 2))

// The gate is (1 + tanh) / 2, in a form that cannot cancel.
WEFT_OP(gelu_tanh, real, 24, (auto x), math::gelu_tanh(d, x),
        gated(x, logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x))))

// The last step of every norm. It has no function of its own.
#ifndef WEFT_FUNCTIONS_ONLY
WEFT_OP(standardize, real, 2, (auto x, auto centre, auto scale, auto offset),
        hn::MulAdd(hn::Sub(x, centre), scale, offset), (x - centre) * scale + offset)
#endif

#undef WEFT_OP
#undef WEFT_UNWRAP
#undef WEFT_FUNCTIONS_ONLY
