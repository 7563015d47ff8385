// Brings gemm2's operands to the form [batch..., rows, columns] that the product stage takes.
#include <weft/ops/product/gemm2.hpp>
#include <weft/ops/targets.hpp>

namespace weft {
namespace {

using namespace detail;

/// The order of axes that puts `rows` second to last, and then exchanges the last two if asked.
per_axis<int> matrix_order(int rank, int rows, bool transposed) {
  per_axis<int> order;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != rows) order.push_back(axis);
  }
  order.insert(transposed ? rank - 1 : rank - 2, rows);
  return order;
}

dims matrix_shape(shape_span shape, int rank, int rows, bool transposed) {
  dims widened(shape);
  while (widened.rank() < rank) widened.insert(0, 1);
  dims result;
  for (const int axis : matrix_order(rank, rows, transposed)) result.push_back(widened[axis]);
  return result;
}

padded_operand as_matrices(padded_operand x, const dims& batch, int rows, bool transposed) {
  const int rank = batch.rank() + 2;
  const int added = rank - x.rank();
  operand& dense = x;
  while (x.rank() < rank) dense = with_axis(x, 0, 1);
  const per_axis<int> order = matrix_order(rank, rows, transposed);
  dense = permuted(x, order);

  const auto moved = [&](int axis) {
    return static_cast<int>(std::ranges::find(order, axis + added) - order.begin());
  };
  for (limit& padding : x.padding) {
    padding.axis = moved(padding.axis);
    if (padding.batch_axis >= 0) padding.batch_axis = moved(padding.batch_axis);
    // A single position that is broadcast is live or padding along the whole axis.
    if (padding.axis < batch.rank() && x.shape[padding.axis] == 1)
      padding.multiplier = std::max<index_t>(batch[padding.axis], 1);
  }
  for (int axis = 0; axis < batch.rank(); ++axis) x.shape[axis] = batch[axis];
  return x;
}

}  // namespace

dims gemm2_op::shape_for(shape_span a, shape_span b) const {
  const std::size_t axes = std::max(a.size(), b.size());
  const int rank = static_cast<int>(axes);
  const int rows = checked_axis(name, parameters.axis, axes);
  if (rows == rank - 1)
    fail(name, "axis ", parameters.axis, " is the last axis, which holds the columns");
  if (a.size() != b.size() && rows != rank - 2) {
    fail(name, "shapes ", a, " and ", b, " need equal ranks with axis ", parameters.axis);
  }
  const dims left = matrix_shape(a, rank, rows, parameters.transpose_a);
  const dims right = matrix_shape(b, rank, rows, parameters.transpose_b);
  if (left.back() != right[rank - 2]) {
    fail(name, "shapes ", a, " and ", b, " have inner extents ", left.back(), " and ",
         right[rank - 2], ", which must be equal");
  }
  dims result;
  for (int axis = 0; axis < rank - 2; ++axis) {
    if (left[axis] != right[axis] && left[axis] != 1 && right[axis] != 1) {
      fail(name, "the batch axes of shapes ", a, " and ", b, " do not broadcast");
    }
    result.push_back(left[axis] == 1 ? right[axis] : left[axis]);
  }
  result.insert(rows, left[rank - 2]);
  result.push_back(right.back());
  dims terms = result;
  terms.push_back(left.back());
  checked_volume(name, terms);
  return result;
}

operand gemm2_op::lower(const lowering& context, const padded_operand& a,
                        const padded_operand& b) const {
  const int rank = static_cast<int>(context.shape.size());
  const int rows = checked_axis(name, parameters.axis, context.shape.size());
  dims batch(context.shape);
  batch.erase(rank - 1);
  batch.erase(rows);
  // Packing widens half precision by itself; any other type needs converting first.
  const auto matrices = [&](const padded_operand& x, bool transposed) {
    const dtype type = size_of(x.type) == 2 ? x.type : context.type;
    return as_matrices(add_conversion(context.into, x, type), batch, rows, transposed);
  };
  const operand product = add_product(
      context.into, matrices(a, parameters.transpose_a), matrices(b, parameters.transpose_b),
      parameters.alpha, statistic_for(target_of(context.into), summary::sum, context.type));
  per_axis<int> back;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != rank - 2) back.push_back(axis);
  }
  back.insert(rows, rank - 2);
  return permuted(product, back);
}

}  // namespace weft
