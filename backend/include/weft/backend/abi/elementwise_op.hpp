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
  static constexpr int cost = 1;         ///< Roughly, in vector multiply-adds
  static constexpr bool wide = false;    ///< Its vector code needs 64-bit lanes
  static constexpr bool scalar = false;  ///< It handles one element at a time
};

#define WEFT_ELEMENTWISE_OP(function, rule, vector_operations) \
  struct function##_op : elementwise_op<typing::rule> {        \
    static constexpr std::string_view name = #function;        \
    static constexpr int cost = vector_operations;             \
  }

WEFT_ELEMENTWISE_OP(add, arithmetic, 1);
WEFT_ELEMENTWISE_OP(subtract, arithmetic, 1);
WEFT_ELEMENTWISE_OP(multiply, arithmetic, 1);
WEFT_ELEMENTWISE_OP(divide, real, 6);
WEFT_ELEMENTWISE_OP(negative, arithmetic, 1);
WEFT_ELEMENTWISE_OP(abs, arithmetic, 1);
WEFT_ELEMENTWISE_OP(minimum, arithmetic, 1);
WEFT_ELEMENTWISE_OP(maximum, arithmetic, 1);
WEFT_ELEMENTWISE_OP(clamp, arithmetic, 2);
WEFT_ELEMENTWISE_OP(relu, arithmetic, 1);

WEFT_ELEMENTWISE_OP(equal, comparison, 1);
WEFT_ELEMENTWISE_OP(not_equal, comparison, 1);
WEFT_ELEMENTWISE_OP(less, comparison, 1);
WEFT_ELEMENTWISE_OP(less_equal, comparison, 1);
WEFT_ELEMENTWISE_OP(greater, comparison, 1);
WEFT_ELEMENTWISE_OP(greater_equal, comparison, 1);
WEFT_ELEMENTWISE_OP(logical_and, logical, 1);
WEFT_ELEMENTWISE_OP(logical_or, logical, 1);
WEFT_ELEMENTWISE_OP(logical_not, logical, 1);
WEFT_ELEMENTWISE_OP(where, selection, 1);
WEFT_ELEMENTWISE_OP(isnan, predicate, 1);
WEFT_ELEMENTWISE_OP(isinf, predicate, 1);
WEFT_ELEMENTWISE_OP(isfinite, predicate, 1);

WEFT_ELEMENTWISE_OP(sqrt, real, 8);
WEFT_ELEMENTWISE_OP(rsqrt, real, 14);
WEFT_ELEMENTWISE_OP(exp, real, 14);
WEFT_ELEMENTWISE_OP(log, real, 22);
WEFT_ELEMENTWISE_OP(tanh, real, 24);
WEFT_ELEMENTWISE_OP(erf, real, 28);
WEFT_ELEMENTWISE_OP(sigmoid, real, 18);
WEFT_ELEMENTWISE_OP(softplus, real, 30);
WEFT_ELEMENTWISE_OP(silu, real, 16);
WEFT_ELEMENTWISE_OP(gelu, real, 20);
WEFT_ELEMENTWISE_OP(gelu_tanh, real, 24);

/// `(x - centre) * scale + offset`: the last step of every norm.
WEFT_ELEMENTWISE_OP(standardize, real, 2);

#undef WEFT_ELEMENTWISE_OP

namespace detail {

/// `a * b + c` and `a + b * c`, with one rounding where the CPU can. Lowering makes them.
struct multiply_add_op : elementwise_op<> {};
struct add_multiply_op : elementwise_op<> {};

}  // namespace detail

struct pow_op : elementwise_op<> {
  static constexpr std::string_view name = "pow";
  static constexpr int cost = 100;
  static constexpr bool wide = true;  // Float powers are taken in double.
};

/// Calls a plain C++ function on each element.
template <class Function>
struct scalar_op : elementwise_op<typing::arithmetic> {
  static constexpr std::string_view name = "scalar";
  static constexpr int cost = 64;
  static constexpr bool scalar = true;
  Function function;
};

}  // namespace weft
