// `pack` and `quantize`: evaluate a matrix now, into the layout that products read.
#pragma once

#include <weft/eval/eval.hpp>
#include <weft/ops/product/packed.hpp>

namespace weft {

struct quantize_params {
  int bits = 8;             ///< 8 or 4
  index_t group_size = 32;  ///< The terms of a column that share a scale; 0 means all
};

namespace detail {

/// Throws unless the parameters are valid.
packed_matrix quantized_layout(const shape_t<2>& shape, const quantize_params& parameters);

/// Gives `matrix` memory and fills it with what `source` lowers. Returns its owner.
std::shared_ptr<const void> fill_packed(packed_matrix& matrix,
                                        const std::function<operand(builder&)>& source);

inline namespace WEFT_BUILD {

template <class T, class X>
packed_weights<T> packed_as(packed_matrix matrix, const X& x) {
  auto owner = fill_packed(matrix, [&](builder& into) -> operand { return lower(into, x); });
  return make_node(unpack_op<T>{matrix, std::move(owner)});
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Evaluates a real [K, N] expression now, and keeps it in its element type.
template <detail::subject X>
auto pack(const X& x) {
  WEFT_REQUIRE_OPERANDS("pack", X)
  WEFT_REQUIRE(real_element<element_of<X>> && rank_of<X> == 2,
               "pack: it takes a real matrix [K, N]; use cast and reshape.")
  return detail::packed_as<compute_t<element_of<X>>>(
      {detail::format_for(dtype_of<element_of<X>>), x.shape()[0], x.shape()[1]}, detail::hold(x));
}

/// The same in 8 or 4 bits. In each column, each group along K gets the float scale that takes its
/// largest magnitude to 127 or 7, and values round to the nearest step. Throws if one is not
/// finite.
template <detail::subject X>
auto quantize(const X& x, const quantize_params& parameters = {}) {
  WEFT_REQUIRE_OPERANDS("quantize", X)
  WEFT_REQUIRE(real_element<element_of<X>> && rank_of<X> == 2,
               "quantize: it takes a real matrix [K, N]; use cast and reshape.")
  return detail::packed_as<float>(detail::quantized_layout(x.shape(), parameters), detail::hold(x));
}

}  // namespace WEFT_BUILD
}  // namespace weft
