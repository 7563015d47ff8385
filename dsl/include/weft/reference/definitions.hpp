// What each op other than the elementwise ones means: one overload of `define` for each tag.
#pragma once

#include <weft/ops/elementwise/custom.hpp>
#include <weft/ops/norms/batch_norm.hpp>
#include <weft/ops/norms/group_norm.hpp>
#include <weft/ops/norms/layer_norm.hpp>
#include <weft/ops/norms/softmax.hpp>
#include <weft/ops/product/einsum.hpp>
#include <weft/ops/product/gemm2.hpp>
#include <weft/ops/product/packed.hpp>
#include <weft/ops/random/random.hpp>
#include <weft/ops/statistics/cross_entropy.hpp>
#include <weft/ops/statistics/reductions.hpp>
#include <weft/ops/statistics/scan.hpp>
#include <weft/ops/statistics/spelled.hpp>
#include <weft/ops/statistics/top_k.hpp>
#include <weft/ops/statistics/totals.hpp>
#include <weft/ops/views/indexing.hpp>
#include <weft/ops/views/pad.hpp>
#include <weft/ops/views/slice_at.hpp>
#include <weft/ops/windows/conv.hpp>
#include <weft/ops/windows/pool.hpp>
#include <weft/reference/array.hpp>

#include <functional>

namespace weft {
struct gradient_op;
}

namespace weft::detail::plain {

/// The shape and element type that a node says its result has.
struct outcome {
  indices shape;
  dtype type;
};

template <std::same_as<gradient_op> Op>
array define(const Op&, const outcome&, const array&, const array&, const array&) {
  static_assert(!std::same_as<Op, gradient_op>,
                "weft::reference: it does not take a gradient; take central differences of the "
                "reference of the loss.");
  return {};
}

// Ops that move elements about. (rearrange.cpp)

array define(const constant_op&, const outcome&, const array& x);
array define(const slice_op& op, const outcome& result, const array& x);
array define(const windows_op& op, const outcome& result, const array& x);
array define(const gather_op& op, const outcome& result, const array& table, const array& entries);
array define(const concat_op& op, const outcome& result, const array& a, const array& b);
array define(const ragged_op& op, const outcome&, array x, const array& lengths);
array define(const causal_op&, const outcome&, array x, const array& offset);
array define(const causal_mask_op&, const outcome& result, const array& x, const array& offset);
array define(const sequence_mask_op& op, const outcome& result, array x, const array& lengths);
array define(const pad_op& op, const outcome& result, const array& x, const array& value);
array define(const take_along_axis_op& op, const outcome& result, const array& x,
             const array& entries);
array define(const scatter_add_op& op, const outcome&, array base, const array& entries,
             const array& updates);
array joined(const std::vector<array>& parts, int axis, const indices& shape);
array arranged(const array& x, const indices& sources, const indices& shape);
array transposed(const array& x, const indices& order, const indices& shape);

template <std::size_t Rank>
array define(const transpose_op<Rank>& op, const outcome& result, const array& x) {
  return transposed(x, to_indices(op.parameters.order), result.shape);
}

template <std::size_t Rank>
array define(const arrange_op<Rank>& op, const outcome& result, const array& x) {
  return arranged(x, to_indices(op.parameters.sources), result.shape);
}

template <std::size_t Rank>
array define(const reshape_op<Rank>&, const outcome& result, const array& x) {
  return {result.shape, x.values};
}

template <std::size_t Rank>
array define(const broadcast_to_op<Rank>&, const outcome& result, const array& x) {
  return tabulate(result.shape, [&](const indices& at) { return x[at]; });
}

template <class T, std::size_t Rank, class Function>
array define(const generate_op<T, Rank, Function>& op, const outcome& result) {
  return tabulate(result.shape, [&](const indices& at) {
    return static_cast<T>(std::apply(op.function, to_array<Rank>(at)));
  });
}

// Ops that combine many elements into one. (combine.cpp)

/// One number from the live elements of a group, in row-major order.
using group_function = std::function<double(const std::vector<double>&)>;

template <summary Kind, class T = double>
inline constexpr auto builtin = &HWY_NAMESPACE::statistic_rule<Kind, T>::reference;

array reduced(const array& x, const indices& axes, const indices& shape, const group_function& of);

template <reduction Kind, class T, std::size_t Count, bool Keep>
array define(const reduce_op<builtin_statistic<Kind>, T, Count, Keep>& op, const outcome& result,
             const array& x) {
  return reduced(x, to_indices(op.parameters.axes), result.shape,
                 builtin<static_cast<summary>(Kind), T>);
}

template <class T, statistic_of<T> Statistic, std::size_t Count, bool Keep>
array define(const reduce_op<Statistic, T, Count, Keep>& op, const outcome& result,
             const array& x) {
  return reduced(x, to_indices(op.parameters.axes), result.shape, [&](const auto& group) {
    auto state = op.statistic.start();
    for (const double each : group) op.statistic.accumulate(state, static_cast<T>(each));
    return static_cast<double>(op.statistic.finish(state));
  });
}

array define(const cross_entropy_op& op, const outcome&, const array& logits, const array& labels);
double log_sum_exp(const std::vector<double>& x);
array best_positions(const array& x, const indices& axes, const indices& shape, bool largest);
array summed_products(const subscripts& names, const std::vector<array>& operands,
                      const indices& shape);

template <class T, std::size_t Count, bool Keep>
array define(const reduce_op<log_of_summed_powers, T, Count, Keep>& op, const outcome& result,
             const array& x) {
  return reduced(x, to_indices(op.parameters.axes), result.shape, log_sum_exp);
}

template <bool Largest, class T, std::size_t Count, bool Keep>
array define(const reduce_op<extreme_position<Largest>, T, Count, Keep>& op, const outcome& result,
             const array& x) {
  return best_positions(x, to_indices(op.parameters.axes), result.shape, Largest);
}

template <literal Text, class... Arrays>
array define(const einsum_op<Text>&, const outcome& result, const Arrays&... operands) {
  return summed_products(parse_subscripts(Text, {operands.shape.size()...}), {operands...},
                         result.shape);
}

array define(const gemm2_op& op, const outcome& result, const array& a, const array& b);
array define(const softmax_op& op, const outcome&, const array& x);
array define(const log_softmax_op& op, const outcome&, const array& x);
array define(const rms_norm_op& op, const outcome&, const array& x, const array& gamma);
array define(const layer_norm_op& op, const outcome&, const array& x, const array& gamma,
             const array& beta);
array define(const group_norm_op& op, const outcome&, const array& x, const array& gamma,
             const array& beta);
array define(const group_moment_op<false>& op, const outcome& result, const array& x);
array define(const group_moment_op<true>& op, const outcome& result, const array& x);
array define(const batch_norm_op& op, const outcome&, const array& x, const array& scale,
             const array& bias, const array& mean, const array& variance);
array define(const batch_norm_training_op& op, const outcome&, const array& x, const array& scale,
             const array& bias);
array define(const running_statistic_op<false>& op, const outcome&, const array& x,
             const array& old);
array define(const running_statistic_op<true>& op, const outcome&, const array& x,
             const array& old);

/// The elements of all the arrays, end to end.
array flattened(const std::vector<array>& arrays);
array total(const multi_all_finite_op& op, const array& all);
array total(const global_norm_op&, const array& all);

template <class Op, class... Arrays>
  requires std::same_as<Op, multi_all_finite_op> || std::same_as<Op, global_norm_op>
array define(const Op& op, const outcome&, const Arrays&... arrays) {
  return total(op, flattened({arrays...}));
}

// Ops that go along an axis or slide over an image. (sliding.cpp)

array scanned(scan_rule rule, const scan_params& parameters, const array& x,
              const array& factors = {{}, {1}});
array best(const array& x, int axis, bool largest, bool positions, const outcome& result);
array pooled_windows(const pool_params& parameters, bool largest, const array& x,
                     const outcome& result);
array define(const conv_op& op, const outcome& result, const array& x, const array& w);

template <scan_rule Rule, class... Arrays>
array define(const basic_scan_op<Rule>& op, const outcome&, const Arrays&... operands) {
  return scanned(Rule, op.parameters, operands...);
}

template <bool Indices>
array define(const top_k_op<Indices>& op, const outcome& result, const array& x) {
  return best(x, op.parameters.axis, op.parameters.largest, Indices, result);
}

template <bool Largest>
array define(const basic_pool_op<Largest>& op, const outcome& result, const array& x) {
  return pooled_windows(op.parameters, Largest, x, result);
}

// Packed weights, and slices at a position. (packed.cpp, slice_at.cpp)

array unpacked(const packed_matrix& matrix);
array define(const slice_at_op& op, const outcome& result, const array& x, const array& position);
array define(const update_at_op& op, const outcome& result, const array& x, const array& position,
             const array& values);

template <class T>
array define(const unpack_op<T>& op, const outcome&) {
  return unpacked(op.matrix);
}

// Random numbers. (random.cpp)

using philox_block = std::array<std::uint32_t, 4>;

/// Philox4x32-10.
philox_block philox(philox_block counter, std::uint64_t key);
array drawn(distribution kind, const outcome& result, std::uint64_t key);

}  // namespace weft::detail::plain
