// The maximum and the mean of sliding windows, as ONNX's `MaxPool` and `AveragePool` define them.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/ops/lowering.hpp>
#include <weft/ops/windows/spatial.hpp>

namespace weft {

struct pool_params {
  spatial kernel = std::nullopt;  ///< Required
  spatial stride = std::nullopt;  ///< By default the same as `kernel`
  spatial padding = 0;
  spatial padding_end = std::nullopt;  ///< By default the same as `padding`
  spatial dilation = 1;
  bool ceil_mode = false;      ///< Keeps a last window that reaches past the end
  bool count_padding = false;  ///< Whether padding counts in an average, as zeros
  int axis = 1;                ///< Of the channels: 1 or -1
};

namespace detail {

window_grid pooling_grid(std::string_view who, shape_span x, const pool_params& parameters);
operand lower_pooling(const lowering& context, const operand& x, const pool_params& parameters,
                      bool largest);

}  // namespace detail

template <bool Largest>
struct basic_pool_op {
  static constexpr std::string_view name = Largest ? "max_pool" : "average_pool";
  pool_params parameters;

  template <class X>
  layout<typename detail::promotion<typing::arithmetic, X>::operand_type, X::rank> infer(
      const X& x) const {
    using namespace detail;
    const window_grid grid = pooling_grid(name, x.shape(), parameters);
    return {to_array<X::rank>(grid.shape_for(x.shape()[0], channels_of(x.shape(), grid)))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x) const {
    return lower_pooling(context, x, parameters, Largest);
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x) const {
    const detail::window_grid grid = detail::pooling_grid(name, x.shape(), parameters);
    if constexpr (Largest) {
      return max_pool_by_image(g, x, grid);
    } else {
      return average_pool_by_image(g, grid, parameters.count_padding);
    }
  }
};

using max_pool_op = basic_pool_op<true>;
using average_pool_op = basic_pool_op<false>;

inline namespace WEFT_BUILD {

/// `x` is laid out as for `conv`. Padding never wins, and NaN always does.
template <detail::subject X>
auto max_pool(const X& x, const pool_params& parameters) {
  WEFT_REQUIRE_OPERANDS("max_pool", X)
  WEFT_REQUIRE(rank_of<X> >= 3 && rank_of<X> <= 5,
               "max_pool: x needs a rank from 3 to 5, with a batch axis; use reshape.")
  WEFT_REQUIRE(
      real_element<element_of<X>> || sizeof(element_of<X>) <= 4,
      "max_pool: 64-bit integers are not allowed; convert them with cast<int32_t> or cast<double>.")
  return make_node(max_pool_op{parameters}, x);
}

template <detail::subject X>
auto average_pool(const X& x, const pool_params& parameters) {
  WEFT_REQUIRE_REAL("average_pool", X)
  WEFT_REQUIRE(rank_of<X> >= 3 && rank_of<X> <= 5,
               "average_pool: x needs a rank from 3 to 5, with a batch axis; use reshape.")
  return make_node(average_pool_op{parameters}, x);
}

inline auto max_pool(const pool_params& parameters) { return WEFT_ADAPT(max_pool, parameters); }
inline auto average_pool(const pool_params& parameters) {
  return WEFT_ADAPT(average_pool, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
