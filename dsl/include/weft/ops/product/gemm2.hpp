// The batched matrix product, as MXNet's `linalg_gemm2` defines it.
#pragma once

#include <weft/ops/padding/padding.hpp>

namespace weft {

struct gemm2_params {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1.0;
  int axis = -2;  ///< Where the rows lie, in both operands and the result
};

struct gemm2_op {
  static constexpr std::string_view name = "gemm2";
  gemm2_params parameters;

  detail::dims shape_for(detail::shape_span a, detail::shape_span b) const;

  template <class A, class B>
  layout<detail::real_t<A, B>, std::max(A::rank, B::rank)> infer(const A& a, const B& b) const {
    detail::number_as<detail::real_t<A, B>>(name, parameters.alpha);
    return {detail::to_array<std::max(A::rank, B::rank)>(shape_for(a.shape(), b.shape()))};
  }

  detail::operand lower(const detail::lowering& context, const detail::padded_operand& a,
                        const detail::padded_operand& b) const;
};

namespace detail {

/// Whether an op's result has padding wherever its first operand, which is causal, has.
template <class X>
inline constexpr bool stays_causal = false;

template <class Op, class X>
  requires(Op::keeps_padding)
inline constexpr bool stays_causal<node<Op, X>> = is_causal<X>;

}  // namespace detail

inline namespace WEFT_BUILD {

/// `alpha * op(a) * op(b)` for each batch entry. Rows lie on `axis`, columns on the last axis, and
/// the other axes broadcast; with the default axis the ranks may differ. Either may be `ragged` or
/// `causal`. As `a`, the softmax of a causal operand is causal too.
template <detail::subject A, class B>
auto gemm2(const A& a, const B& b, const gemm2_params& parameters = {}) {
  WEFT_REQUIRE_REAL("gemm2", detail::dense_t<A>, detail::dense_t<B>)
  WEFT_REQUIRE(rank_of<A> >= 2 && rank_of<B> >= 2,
               "gemm2: both operands need rank 2 or more; reshape a vector to [1, n] or [n, 1].")
  if constexpr (detail::stays_causal<A>) {
    return make_node(gemm2_op{parameters}, padded_like(a, a.template child<0>()), b);
  } else {
    return make_node(gemm2_op{parameters}, a, b);
  }
}

template <class B>
auto gemm2(const B& b, const gemm2_params& parameters = {}) {
  return WEFT_ADAPT(gemm2, b, parameters);
}

}  // namespace WEFT_BUILD
}  // namespace weft
