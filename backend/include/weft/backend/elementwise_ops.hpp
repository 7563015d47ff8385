// The tags of elementwise ops. Their vector code is in vector/ops-inl.h.
#pragma once

#include <weft/element.hpp>

#include <string_view>

namespace weft {

/// Which operand types an elementwise op takes, and what it gives.
enum class typing {
  arithmetic,  ///< Numbers of one type, to that type
  real,        ///< float or double, to that type
  comparison,  ///< Numbers of one type, to bool
  predicate,   ///< Any number, read as a real one, to bool
  logical,     ///< Truth values, to bool
  selection,   ///< A truth value and two values of one type, to that type
};

/// The base of every elementwise op's tag. The tag adds a `name`, and any parameters as members.
template <typing Rule = typing::real>
struct elementwise_op {
  static constexpr typing rule = Rule;
  static constexpr bool wide = false;    ///< Its vector code needs 64-bit lanes
  static constexpr bool scalar = false;  ///< It handles one element at a time
};

#define WEFT_ELEMENTWISE_OP(function, rule)             \
  struct function##_op : elementwise_op<typing::rule> { \
    static constexpr std::string_view name = #function; \
  }

WEFT_ELEMENTWISE_OP(add, arithmetic);
WEFT_ELEMENTWISE_OP(subtract, arithmetic);
WEFT_ELEMENTWISE_OP(multiply, arithmetic);
WEFT_ELEMENTWISE_OP(divide, real);
WEFT_ELEMENTWISE_OP(negative, arithmetic);
WEFT_ELEMENTWISE_OP(abs, arithmetic);
WEFT_ELEMENTWISE_OP(minimum, arithmetic);
WEFT_ELEMENTWISE_OP(maximum, arithmetic);
WEFT_ELEMENTWISE_OP(clamp, arithmetic);
WEFT_ELEMENTWISE_OP(relu, arithmetic);

WEFT_ELEMENTWISE_OP(equal, comparison);
WEFT_ELEMENTWISE_OP(not_equal, comparison);
WEFT_ELEMENTWISE_OP(less, comparison);
WEFT_ELEMENTWISE_OP(less_equal, comparison);
WEFT_ELEMENTWISE_OP(greater, comparison);
WEFT_ELEMENTWISE_OP(greater_equal, comparison);
WEFT_ELEMENTWISE_OP(logical_and, logical);
WEFT_ELEMENTWISE_OP(logical_or, logical);
WEFT_ELEMENTWISE_OP(logical_not, logical);
WEFT_ELEMENTWISE_OP(where, selection);
WEFT_ELEMENTWISE_OP(isnan, predicate);
WEFT_ELEMENTWISE_OP(isinf, predicate);
WEFT_ELEMENTWISE_OP(isfinite, predicate);

WEFT_ELEMENTWISE_OP(sqrt, real);
WEFT_ELEMENTWISE_OP(rsqrt, real);
WEFT_ELEMENTWISE_OP(exp, real);
WEFT_ELEMENTWISE_OP(log, real);
WEFT_ELEMENTWISE_OP(tanh, real);
WEFT_ELEMENTWISE_OP(erf, real);
WEFT_ELEMENTWISE_OP(sigmoid, real);
WEFT_ELEMENTWISE_OP(softplus, real);
WEFT_ELEMENTWISE_OP(silu, real);
WEFT_ELEMENTWISE_OP(gelu, real);
WEFT_ELEMENTWISE_OP(gelu_tanh, real);

/// `(x - centre) * scale + offset`: the last step of every norm.
WEFT_ELEMENTWISE_OP(standardize, real);

#undef WEFT_ELEMENTWISE_OP

namespace detail {

/// `a * b + c` and `a + b * c`, with one rounding where the CPU can. Lowering makes them.
struct multiply_add_op : elementwise_op<> {};
struct add_multiply_op : elementwise_op<> {};

}  // namespace detail

struct pow_op : elementwise_op<> {
  static constexpr std::string_view name = "pow";
  static constexpr bool wide = true;  // Float powers are taken in double.
};

/// Calls a plain C++ function on each element.
template <class Function>
struct scalar_op : elementwise_op<typing::arithmetic> {
  static constexpr std::string_view name = "scalar";
  static constexpr bool scalar = true;
  Function function;
};

}  // namespace weft
