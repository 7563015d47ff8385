// The tags of the built-in elementwise ops.
#pragma once

#include <weft/backend/abi/elementwise_op.hpp>

#include <algorithm>

namespace weft {

#define WEFT_OP(function, rule, multiply_adds, operands, vector, formula, ...)               \
  struct function##_op : elementwise_op<typing::rule> {                                      \
    static constexpr std::string_view name = #function;                                      \
    static constexpr int cost = multiply_adds;                                               \
    static constexpr std::size_t arity = 1 + std::ranges::count(#operands, ',');             \
    static auto vjp(const auto&... all) { return elementwise_vjp(function##_op{}, all...); } \
    __VA_ARGS__                                                                              \
  };
#include <weft/ops/elementwise/table.inc>

/// Calls a plain C++ function on each element.
template <class Function>
struct scalar_op : elementwise_op<typing::arithmetic> {
  static constexpr std::string_view name = "scalar";
  static constexpr int cost = 64;
  static constexpr bool scalar = true;
  Function function;
};

}  // namespace weft
