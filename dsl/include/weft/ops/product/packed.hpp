// Weights that have been packed for products, as an expression. `pack` and `quantize` make them.
#pragma once

#include <weft/backend/abi/packed.hpp>
#include <weft/expr/node.hpp>
#include <weft/ops/lowering.hpp>

namespace weft {

template <std::floating_point T>
struct unpack_op {
  static constexpr std::string_view name = "packed";
  detail::packed_matrix matrix;
  std::shared_ptr<const void> owner;

  layout<T, 2> infer() const { return {{matrix.depth, matrix.columns}}; }
  std::string description() const {
    const bool has_groups = words_of(matrix.format).is_quantized();
    return detail::text(name_of(matrix.format),
                        has_groups ? detail::text(" in groups of ", matrix.group) : "");
  }
  index_t bytes() const { return matrix.bytes(); }
  detail::operand lower(const detail::lowering& context) const {
    return add_unpacking(context.into, matrix);
  }
};

/// A [K, N] expression of `T` over memory of its own, which never changes and which every copy,
/// plan and thread shares. `bytes()` is its size. `gemm2` as its right operand and `gather` as its
/// table read it as it is stored; any other op widens it a tile at a time.
template <std::floating_point T = float>
using packed_weights = node<unpack_op<T>>;

inline namespace WEFT_BUILD {

/// The values that packed weights stand for.
template <std::floating_point T>
packed_weights<T> dequantize(const packed_weights<T>& weights) {
  return weights;
}

}  // namespace WEFT_BUILD
}  // namespace weft
