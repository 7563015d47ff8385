// The product whose b is packed: by the user, once for a plan, or as it is rounded to bfloat16.
#include "kernels/gemm/packed_product.hpp"

#include "kernels/gemm/matrix_product.hpp"
#include "stages/packed.hpp"
#include "stages/product_stage.hpp"

namespace weft::detail {
namespace {

using arithmetic = packed_product::arithmetic;

// With fewer rows, rounding a plain b would take longer than it saves.
constexpr index_t least_rows_to_round_b = 96;

// With a smaller matrix, the work of setting up each one outweighs any gain.
constexpr index_t least_matrix_in_batch = 64 * 64;

class packed_product_stage final : public product_stage {
 public:
  /// `weights` has data only if the user has packed it.
  packed_product_stage(std::pmr::memory_resource* arena, const builder& into, const operand& a,
                       const operand& b, std::span<const limit> padding, const product_terms& what,
                       const packed_matrix& weights, arithmetic method)
      : product_stage(arena, a, b, padding, what),
        weights_(weights),
        multiply_(target_of(into), weights, b.type, method, what.alpha, rows_per_matrix(b)) {
    if (!what.reads_packed && can_pack_ahead(into, b)) pack_ahead(multiply_.matrix_bytes());
    needs.workspace = multiply_.workspace_bytes();
    cost.cycles = multiply_.cycles();
    const bool streams = rows_per_matrix(b) <= most_streaming_rows;
    const bool is_ready = (what.reads_packed || needs.packed > 0) &&
                          (method != arithmetic::exact || weights.format == format_for(a.type));
    ask_for_tiles({.depth = multiply_.block_depth(),
                   .panel_columns = packed_columns,
                   .columns = streams ? packed_columns : 16 * packed_columns,
                   .least_rows = 48,
                   .rows = is_ready ? 96 : packed_product::rows_at_a_time,
                   .is_firm = !is_ready});
  }

  bool equals(const stage& other) const override {
    return product_stage::equals(other) &&
           static_cast<const packed_product_stage&>(other).weights_ == weights_;
  }

 private:
  void pack_matrix(std::byte* to, const block& b, std::byte* workspace) const override {
    multiply_.pack_whole(to, b, workspace);
  }

  void multiply(const product_request& product) const override {
    product_request own = product;
    if (terms.reads_packed) own.packed_b = weights_.data;
    multiply_(own);
  }

  packed_matrix weights_;
  packed_product multiply_;
};

/// The matrix that `b` is all of, in every batch entry, or null.
const packed_matrix* whole_matrix(const builder& into, const operand& b) {
  const packed_matrix* const weights = unpacked_from(into, b);
  if (weights == nullptr) return nullptr;
  const operand seen =
      broadcast(permuted(into.whole(b.value), per_axis<int>(std::array{1, 0})), b.shape);
  const bool is_whole = b.map == seen.map && b.offset == seen.offset &&
                        b.shape.back() == weights->depth &&
                        b.shape[b.rank() - 2] == weights->columns;
  return is_whole ? weights : nullptr;
}

/// A stand-in for `b` that tells the scheduler how much memory is read, and holds no address that
/// the kernels use.
operand bytes_of(builder& into, const packed_matrix& weights, const operand& b) {
  const std::array shape{weights.columns, weights.column_bytes()};
  const operand bytes =
      add_input(into, array_ref(weights.data, dtype::uint8, shape, dense_strides(shape)));
  return broadcast(sliced(bytes, 1, 0, 1, 1), b.shape);
}

}  // namespace

stage* make_packed_product(builder& into, dtype type, const operand& a, const operand& b,
                           std::span<const limit> padding, product_terms terms) {
  const int k = b.rank() - 1, n = k - 1;
  const packed_matrix* const given = whole_matrix(into, b);
  if (given == nullptr && !b.constant && terms.allowed != precision::bfloat16) return nullptr;
  const target_id target = target_of(into);
  // Such padding would have tasks start within a panel or a block, or vary the depth by row.
  const auto cuts_panels = [&](const limit& end) {
    return end.batch_axis >= n || (end.axis == k && end.rising_run > 0);
  };
  const index_t lanes = type == dtype::float64 ? gemm_kernels_for<double>(target).lanes
                                               : gemm_kernels_for<float>(target).lanes;
  if (terms.is_empty || volume(b.shape) == 0 || std::ranges::any_of(padding, cuts_panels) ||
      is_narrow(b.shape[n], b.shape[k], lanes))
    return nullptr;

  // A pair could hold a weight past the end of a ragged depth, and that may be NaN.
  const bool splits_pairs = std::ranges::count(padding, k, &limit::axis) > 0;
  const precision allowed =
      splits_pairs && terms.allowed == precision::bfloat16 ? precision::full : terms.allowed;
  packed_matrix weights{weight_format::bfloat16, b.shape[k], b.shape[n]};
  if (given != nullptr) weights = *given;
  const arithmetic method = packed_product::arithmetic_for(target, weights, allowed);
  if (given == nullptr) {
    const bool packs_ahead = can_pack_ahead(into, b);
    const bool gains = method == arithmetic::pairs
                           ? packs_ahead || rows_per_matrix(b) >= least_rows_to_round_b
                           : packs_ahead && size_of(b.type) == 2;
    const bool is_batched = rows_per_matrix(b) * b.shape[n] * b.shape[k] < volume(b.shape);
    if (!gains || type != dtype::float32 ||
        (is_batched && b.shape[n] * b.shape[k] < least_matrix_in_batch))
      return nullptr;
    if (method == arithmetic::exact) weights.format = format_for(b.type);
  }

  operand left = a;
  if (a.type != type) left = with_axis(add_conversion(into, picked(a, n, 0), type), n, b.shape[n]);
  terms.reads_packed = given != nullptr;
  const operand right = given != nullptr ? bytes_of(into, weights, b) : b;
  return &into.make<packed_product_stage>(into, left, right, padding, terms, weights, method);
}

}  // namespace weft::detail
