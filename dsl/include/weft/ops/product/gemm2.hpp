// The batched matrix product, as MXNet's `linalg_gemm2` defines it.
#pragma once

#include <weft/ops/statistics/builtin.hpp>

#include <weft/ops/padding/padding.hpp>

namespace weft {

struct gemm2_params {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1.0;
  int axis = -2;  ///< Where the rows lie, in both operands and the result
  weft::precision precision = weft::precision::full;
};

namespace detail {
inline namespace WEFT_BUILD {

/// The order of axes that puts `rows` second to last, and then exchanges the last two if asked.
constexpr per_axis<int> matrix_order(int rank, int rows, bool transposed) {
  per_axis<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != rows) order.push_back(axis);
  }
  order.insert(transposed ? rank - 1 : rank - 2, rows);
  return order;
}

constexpr dims matrix_shape(shape_span shape, int rank, int rows, bool transposed) {
  dims widened(shape);
  while (widened.rank() < rank) widened.insert(0, 1);
  dims result;
  for (const int axis : matrix_order(rank, rows, transposed)) result.push_back(widened[axis]);
  return result;
}

/// `x` in the form [batch..., rows, columns] that `add_product` takes.
constexpr padded_operand as_matrices(padded_operand x, const dims& batch, int rows,
                                     bool transposed) {
  const int rank = batch.rank() + 2;
  const int added = rank - x.rank();
  operand& dense = x;
  while (x.rank() < rank) dense = with_axis(x, 0, 1);
  const per_axis<int> order = matrix_order(rank, rows, transposed);
  dense = permuted(x, order);

  const auto moved = [&](int axis) {
    return static_cast<int>(std::find(order.begin(), order.end(), axis + added) - order.begin());
  };
  for (limit& padding : x.padding) {
    padding.axis = moved(padding.axis);
    if (padding.batch_axis >= 0) padding.batch_axis = moved(padding.batch_axis);
    // A single position that is broadcast is live or padding along the whole axis.
    if (padding.axis < batch.rank() && x.shape[padding.axis] == 1) {
      padding.multiplier = std::max<index_t>(batch[padding.axis], 1);
      padding.margin = 0;
    }
  }
  for (int axis = 0; axis < batch.rank(); ++axis) x.shape[axis] = batch[axis];
  return x;
}

}  // namespace WEFT_BUILD
}  // namespace detail

struct gemm2_op {
  static constexpr std::string_view name = "gemm2";
  static constexpr std::string_view needs =
      "the inner extents must be equal, and batch axes must broadcast";
  gemm2_params parameters;

  WEFT_PER_BUILD constexpr detail::dims shape_for(detail::shape_span a,
                                                  detail::shape_span b) const {
    using namespace detail;
    const std::size_t axes = std::max(a.size(), b.size());
    const int rank = static_cast<int>(axes);
    const int rows = checked_axis(name, parameters.axis, axes);
    if (rows == rank - 1)
      fail(name, "axis ", parameters.axis, " is the last axis, which holds the columns");
    if (a.size() != b.size() && rows != rank - 2)
      fail(name, "shapes ", a, " and ", b, " need equal ranks with axis ", parameters.axis);
    dims terms = matrix_shape(a, rank, rows, parameters.transpose_a);
    const dims right = matrix_shape(b, rank, rows, parameters.transpose_b);
    if (!may_equal(terms.back(), right[rank - 2])) {
      fail(name, "shapes ", a, " and ", b, " have inner extents ", terms.back(), " and ",
           right[rank - 2], ", which must be equal");
    }
    for (int axis = 0; axis < rank - 2; ++axis) {
      if (!widen(terms[axis], right[axis]))
        fail(name, "the batch axes of shapes ", a, " and ", b, " do not broadcast");
    }
    terms.insert(rank - 1, right.back());
    terms.insert(rows, terms.erase(rank - 2));
    checked_volume(name, terms);
    terms.erase(rank);
    return terms;
  }

  template <class A, class B>
  constexpr layout<detail::real_t<A, B>, std::max(A::rank, B::rank)> infer(const A& a,
                                                                           const B& b) const {
    detail::number_as<detail::real_t<A, B>>(name, parameters.alpha);
    return {detail::to_array<std::max(A::rank, B::rank)>(shape_for(a.shape(), b.shape()))};
  }

  template <class Context>
  WEFT_PER_BUILD constexpr detail::operand lower(const Context& context,
                                                 const detail::padded_operand& a,
                                                 const detail::padded_operand& b) const {
    using namespace detail;
    const int rank = static_cast<int>(context.shape.size());
    const int rows = checked_axis(name, parameters.axis, context.shape.size());
    dims batch(context.shape);
    batch.erase(rank - 1);
    batch.erase(rows);
    // A product widens half precision by itself; any other type needs converting first.
    const auto matrices = [&](const padded_operand& x, bool transposed) {
      const dtype type = size_of(x.type) == 2 ? x.type : context.type;
      return as_matrices(add_conversion(context.into, x, type), batch, rows, transposed);
    };
    const padded_operand left = matrices(a, parameters.transpose_a);
    const operand product =
        add_product(context.into, left, matrices(b, parameters.transpose_b), parameters.alpha,
                    parameters.precision, statistic_in<summary::sum>(context, context.type));
    per_axis<int> back;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis != rank - 2) back.push_back(axis);
    }
    back.insert(rows, rank - 2);
    return permuted(product, back);
  }

  /// Each gradient has zeros in the padding that `g` has on the batch axes, and on its own side.
  WEFT_PER_BUILD auto vjp(const auto& g, const auto&, const auto& a, const auto& b) const {
    using namespace detail;
    const bool turns_a = parameters.transpose_a, turns_b = parameters.transpose_b;
    const int rows = checked_axis(name, parameters.axis, g.rank),
              columns = static_cast<int>(g.rank) - 1;
    const auto product = [&](const auto& left, const auto& right, bool turns_left, bool turns_right,
                             int side, int place) {
      axis_moves moves = same_axes.without(rows).without(columns);
      moves.to[side] = place;
      return known_like(make_node(gemm2_op{{turns_left, turns_right, parameters.alpha,
                                            rows - columns - 1, parameters.precision}},
                                  left, right),
                        g, moves);
    };
    return std::tuple{
        either(
            turns_a,
            [&] { return product(levelled(b), levelled(g), turns_b, true, rows, columns); },
            [&] { return product(g, levelled(b), false, !turns_b, rows, rows); }),
        either(
            turns_b,
            [&] { return product(levelled(g), levelled(a), true, turns_a, columns, rows); },
            [&] { return product(levelled(a), levelled(g), !turns_a, false, columns, columns); })};
  }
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
template <detail::subject A, class B, detail::given<gemm2_params> Parameters = gemm2_params>
WEFT_BUILDS auto gemm2(const A& a, const B& b, const Parameters& parameters) {
  WEFT_REQUIRE_REAL("gemm2", detail::dense_t<A>, detail::dense_t<B>)
  WEFT_REQUIRE(rank_of<A> >= 2 && rank_of<B> >= 2,
               "gemm2: both operands need rank 2 or more; reshape a vector to [1, n] or [n, 1].")
  if constexpr (detail::stays_causal<A>) {
    return make_node(detail::op_with<gemm2_op>(parameters), padded_like(a, a.template child<0>()),
                     b);
  } else {
    return make_node(detail::op_with<gemm2_op>(parameters), a, b);
  }
}

template <class B, detail::given<gemm2_params> Parameters = gemm2_params>
WEFT_BUILDS auto gemm2(const B& b, const Parameters& parameters) {
  return WEFT_ADAPT(gemm2, b, parameters);
}

WEFT_DEFAULT_PARAMETERS(gemm2, gemm2_params, 2)

}  // namespace WEFT_BUILD
}  // namespace weft
