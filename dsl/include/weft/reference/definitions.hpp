// What each op other than the elementwise ones means: one overload of `define` for each tag.
#pragma once

#include <weft/ops/elementwise/custom.hpp>
#include <weft/ops/norms/batch_norm.hpp>
#include <weft/ops/norms/group_norm.hpp>
#include <weft/ops/norms/layer_norm.hpp>
#include <weft/ops/norms/softmax.hpp>
#include <weft/ops/product/gemm2.hpp>
#include <weft/ops/statistics/reductions.hpp>
#include <weft/ops/statistics/totals.hpp>
#include <weft/ops/views/indexing.hpp>
#include <weft/reference/array.hpp>

#include <functional>

namespace weft::detail::plain {

/// The shape and element type that a node says its result has.
struct outcome {
  indices shape;
  dtype type;
};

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
array transposed(const array& x, const indices& order, const indices& shape);

template <std::size_t Rank>
array define(const transpose_op<Rank>& op, const outcome& result, const array& x) {
  return transposed(x, to_indices(op.parameters.order), result.shape);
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

}  // namespace weft::detail::plain
