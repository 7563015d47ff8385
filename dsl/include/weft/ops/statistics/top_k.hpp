// The best few elements along an axis, and their positions.
#pragma once

#include <weft/ops/padding/padding.hpp>

namespace weft {

struct top_k_params {
  int axis = -1;
  bool largest = true;
};

template <class Values, class Indices>
struct top_k_result {
  Values values;
  Indices indices;
};

/// The values, or with `Indices` their positions. One stage gives both.
template <bool Indices>
struct top_k_op {
  static constexpr std::string_view name = Indices ? "top_k_indices" : "top_k";
  struct {
    index_t k;
    int axis;
    bool largest;
  } parameters;

  template <class X>
  auto infer(const X& x) const {
    using namespace detail;
    dims shape(x.shape());
    index_t& extent = shape[checked_axis("top_k", parameters.axis, X::rank)];
    if (parameters.k < 0 || parameters.k > extent) {
      fail("top_k", "k is ", parameters.k, ", but axis ", parameters.axis, " of shape ", x.shape(),
           " allows 0 to ", extent);
    }
    extent = parameters.k;
    using T = typename promotion<typing::arithmetic, X>::operand_type;
    return layout<std::conditional_t<Indices, std::int64_t, T>, X::rank>{to_array<X::rank>(shape)};
  }

  WEFT_PER_BUILD detail::operand lower(const detail::lowering& context,
                                       const detail::padded_operand& x) const {
    using namespace detail;
    return add_top_k(context.into, x, checked_axis(name, parameters.axis, context.shape.size()),
                     parameters.k, parameters.largest)[Indices ? 1 : 0];
  }

  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& x) const {
    const auto indices =
        make_node(top_k_op<true>{{parameters.k, parameters.axis, parameters.largest}}, x);
    return scattered_along(cleared_like(where(indices >= 0, g, 0), g), x, maximum(indices, 0),
                           detail::checked_axis(name, parameters.axis, x.rank));
  }
};

inline namespace WEFT_BUILD {

/// The `k` best elements along an axis, best first, and the lower index first among equals. NaN
/// counts as the largest. Where a ragged `x` has too few, the rest are the worst value, at -1.
template <detail::subject X>
  requires(!std::same_as<X, extent>)
auto top_k(const X& x, extent k, const top_k_params& parameters = {}) {
  WEFT_REQUIRE_OPERANDS("top_k", detail::dense_t<X>)
  WEFT_REQUIRE(rank_of<X> >= 1, "top_k: x needs rank 1 or more; use reshape.")
  {
    auto values = make_node(top_k_op<false>{{k.value, parameters.axis, parameters.largest}}, x);
    auto indices = make_node(top_k_op<true>{{k.value, parameters.axis, parameters.largest}}, x);
    return top_k_result<decltype(values), decltype(indices)>{std::move(values), std::move(indices)};
  }
}

inline auto top_k(extent k, const top_k_params& parameters = {}) {
  return WEFT_ADAPT(top_k, k, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
