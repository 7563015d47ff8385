// Convolution over one to three spatial axes, as ONNX's `Conv` defines it.
#pragma once

#include <weft/expr/diagnostics.hpp>
#include <weft/ops/lowering.hpp>
#include <weft/ops/windows/spatial.hpp>

namespace weft {

struct conv_params {
  spatial stride = 1;
  spatial padding = 0;
  spatial padding_end = std::nullopt;  ///< By default the same as `padding`
  spatial dilation = 1;
  index_t groups = 1;
  int axis = 1;  ///< Of the channels: 1 or -1
  weft::precision precision = weft::precision::full;
};

struct conv_op {
  static constexpr std::string_view name = "conv";
  conv_params parameters;

  /// Throws unless the shapes and parameters fit together.
  detail::window_grid grid_for(detail::shape_span x, detail::shape_span w) const;

  template <class X, class W>
  layout<detail::real_t<X, W>, X::rank> infer(const X& x, const W& w) const {
    return {detail::to_array<X::rank>(
        grid_for(x.shape(), w.shape()).shape_for(x.shape()[0], w.shape()[0]))};
  }

  detail::operand lower(const detail::lowering& context, const detail::operand& x,
                        const detail::operand& w) const;

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x, const auto& w) const {
    const detail::window_grid grid = grid_for(x.shape(), w.shape());
    return std::tuple{conv_by_image(g, w, grid, parameters.groups),
                      conv_by_filters(g, x, w, *this)};
  }
};

inline namespace WEFT_BUILD {

/// Cross-correlation, with no bias. `x` is [N, C, spatial...] or, with `axis = -1`,
/// [N, spatial..., C], and so is the result. `w` is always [O, C / groups, kernel...].
template <detail::subject X, class W>
  requires(!detail::given<W, conv_params>)
auto conv(const X& x, const W& w, const conv_params& parameters = {}) {
  WEFT_REQUIRE_REAL("conv", X, W)
  WEFT_REQUIRE(
      rank_of<X> >= 3 && rank_of<X> <= 5 && rank_of<W> == rank_of<X>,
      "conv: x and w need the same rank, from 3 to 5, with a batch axis in x; use reshape.")
  return make_node(conv_op{parameters}, x, w);
}

template <detail::subject W>
auto conv(const W& w, const conv_params& parameters = {}) {
  return WEFT_ADAPT(conv, w, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
