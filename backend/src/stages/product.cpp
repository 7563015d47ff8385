// Spells products, and sums of them, in stages.
#include "stages/product_stage.hpp"

#include <optional>

namespace weft::detail {
namespace {

// A deep product with few columns might leave nothing to share among threads. So it is cut into
// cells, which a statistic adds up. Only the shape of b decides this, so that a row's bits do not
// depend on its batch.
constexpr index_t most_columns_in_cells = 128;

/// Adds the paddings of an operand, whose last two axes become `rows` and `columns` of the domain.
void move_padding(std::pmr::vector<limit>& to, const padded_operand& x, int rows, int columns) {
  const auto moved = [&](int axis) {
    return axis == x.rank() - 1 ? columns : axis == x.rank() - 2 ? rows : axis;
  };
  for (limit padding : x.padding) {
    padding.axis = moved(padding.axis);
    padding.batch_axis = moved(padding.batch_axis);
    to.push_back(padding);
  }
}

// Threads share a summed batch by its rows and columns, of which a smaller matrix has too few.
constexpr index_t least_summed_matrix = 64 * 64;

/// A product with padding, whose samples each add their live terms to one matrix.
operand add_summed_batch(builder& into, const product_stage& product, const grouping& groups,
                         dtype type) {
  product_terms terms = product.terms;
  dims shape = product.domain;
  shape.erase(shape.rank() - 1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (groups.widths[axis] != grouping::whole) continue;
    terms.summed_batch |= 1U << axis;
    shape[axis] = 1;
  }
  terms.is_constant = false;
  return into.add(
      make_plain_product(into, type, into.read_by(product, product.inputs[0]),
                         into.read_by(product, product.inputs[1]), product.paddings, terms),
      type, shape);
}

}  // namespace

operand add_product(builder& into, const padded_operand& a, const padded_operand& b, double alpha,
                    precision allowed, const statistic& sum) {
  const int m = a.rank() - 2;
  const int n = m + 1;
  const int k = m + 2;
  operand left = with_axis(a, n, b.shape.back());
  operand right = with_axis(b, m, a.shape[m]);
  std::swap(right.shape[n], right.shape[k]);
  std::swap(right.map[n], right.map[k]);
  // Lengths that differ by column would cut the panels of a packed constant.
  if (std::ranges::count(b.padding, n, &limit::batch_axis) > 0) right.constant = false;

  product_terms terms{alpha, allowed, left.shape[k] == 0, right.constant};
  std::pmr::vector<limit> padding(drafts_of(into));
  if (terms.is_empty) {
    left.shape[k] = right.shape[k] = 1;
  } else {
    move_padding(padding, a, m, k);
    move_padding(padding, b, k, n);
  }
  terms.has_cells = left.shape[k] > 2 * cell_depth && left.shape[n] <= most_columns_in_cells &&
                    std::cmp_less(k, max_rank) &&
                    std::ranges::none_of(padding, [k](const limit& end) {
                      return end.batch_axis == k || end.rising_run > 0;
                    });
  stage* const packed = make_packed_product(into, sum.result, left, right, padding, terms);
  stage& product = packed != nullptr
                       ? *packed
                       : make_plain_product(into, sum.result, left, right, padding, terms);
  const index_t depth = left.shape.erase(k);
  if (!terms.has_cells) return into.add(product, sum.result, left.shape);

  left.shape.insert(0, ceil_div(depth, cell_depth));
  grouping cells{dims(k + 1, 1)};
  cells.widths[0] = grouping::whole;
  return picked(add_statistic(into, into.add(product, sum.result, left.shape), cells, sum), 0, 0);
}

operand add_sum(builder& into, const padded_operand& x, const grouping& groups,
                const statistic& sum) {
  const auto* const product = dynamic_cast<const product_stage*>(into[x.value].producer);
  const auto apart = [&] { return add_statistic(into, x, groups, sum); };
  if (product == nullptr || into[x.value].is_result || !into[x.value].readers.empty() ||
      x.padding.rank() > 0 || volume(x.shape) == 0 ||
      static_cast<const operand&>(x) != into.whole(x.value)) {
    return apart();
  }
  const product_terms& terms = product->terms;
  const int m = x.rank() - 2;
  const auto is_summed = [&](int axis) { return groups.widths[axis] == grouping::whole; };
  if (terms.is_empty || terms.has_cells || terms.reads_packed || terms.summed_batch != 0 ||
      is_summed(m) || is_summed(m + 1))
    return apart();
  if (!product->paddings.empty()) {
    const bool suits = x.shape[m] * x.shape[m + 1] >= least_summed_matrix &&
                       std::ranges::none_of(product->paddings, &limit::rising_run);
    return suits ? add_summed_batch(into, *product, groups, x.type) : apart();
  }

  // Both operands become [batch..., summed batch and K, M or N].
  per_axis<int> order, summed;
  dims shape;
  for (int axis = 0; axis < m; ++axis) {
    const bool is_broadcast =
        product->inputs[0].map[axis].axis < 0 || product->inputs[1].map[axis].axis < 0;
    if (is_summed(axis) && is_broadcast && x.shape[axis] > 1) return apart();
    (is_summed(axis) ? summed : order).push_back(axis);
    shape.push_back(is_summed(axis) ? 1 : x.shape[axis]);
  }
  for (const int axis : summed) order.push_back(axis);
  order.push_back(m + 1);
  order.push_back(m);
  shape.push_back(volume(product->domain) / volume(shape) / x.shape[m] / x.shape[m + 1]);
  // Merging must not transpose an operand, which could cost more than it saves.
  const auto merged = [&](int which) -> std::optional<operand> {
    dims own = shape;
    own.push_back(x.shape[m + which]);
    const operand given = permuted(
        picked(into.read_by(*product, product->inputs.begin()[which]), m + 1 - which, 0), order);
    const operand result = add_reshape(into, given, own);
    const bool is_plain = into[given.value].from == origin::input
                              ? into[result.value].from == origin::input
                              : given.map[m].axis < given.map[m + 1].axis;
    return is_plain ? std::optional(result) : std::nullopt;
  };
  std::optional<operand> a = merged(0);
  const std::optional<operand> b = merged(1);
  if (!a || !b) return apart();
  std::swap(a->shape[m], a->shape[m + 1]);
  std::swap(a->map[m], a->map[m + 1]);
  return add_product(into, *a, *b, terms.alpha, terms.allowed, sum);
}

}  // namespace weft::detail
