// A result and all its gradients, in one plan.
#include "problems/gradients.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

template <std::size_t Rank, class Buffer>
auto shaped(Buffer& values, const extents& shape) {
  std::array<index_t, Rank> dimensions{};
  std::ranges::copy(shape, dimensions.begin());
  return weft::view(values.data(), dimensions);
}

/// Plans `function` of the problem's operands, which have these ranks, and its gradients by them.
template <std::size_t... Ranks>
job differentiate(backward_problem& p, const weft::options& options, const auto& function) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    const auto y = function(shaped<Ranks>(p.operands[I].value, p.operands[I].shape)...);
    const auto gradients = weft::vjp(y, weft::view(p.dy.data(), y.shape()),
                                     shaped<Ranks>(p.operands[I].value, p.operands[I].shape)...);
    return planned(
        weft::prepare(options, weft::into(weft::view(p.y.data(), y.shape()), y),
                      weft::into(shaped<Ranks>(p.operands[I].gradient, p.operands[I].shape),
                                 std::get<I>(gradients))...));
  }(std::make_index_sequence<sizeof...(Ranks)>());
}

job tokens(token_norm_backward& p, const weft::options& options) {
  const int groups = static_cast<int>(p.groups);
  return differentiate<3, 2, 1, 1>(p, options, [&](auto x, auto w, auto gamma, auto beta) {
    return weft::gemm2(x, w) |
           weft::group_norm(gamma, beta, {.num_groups = groups, .axis = -1, .batch_axes = 2}) |
           weft::sequence_mask(flat(p.sequences.lengths), {.axis = 1});
  });
}

job mlp(mlp_backward& p, const weft::options& options) {
  return differentiate<2, 2, 1, 2, 1>(
      p, options, [](auto x, auto up, auto up_bias, auto down, auto down_bias) {
        return weft::gemm2(weft::gelu(weft::gemm2(x, up) + up_bias), down) + down_bias;
      });
}

job normalize(norm_silu_backward& p, const weft::options& options) {
  const weft::group_norm_params params{.num_groups = static_cast<int>(p.groups),
                                       .axis = p.layout.channels_last ? -1 : 1};
  return differentiate<4, 1, 1>(p, options, [&](auto x, auto gamma, auto beta) {
    return weft::group_norm(x, gamma, beta, params) | weft::silu();
  });
}

job attend(attention_backward& p, const weft::options& options) {
  const auto lengths = flat(p.sequences.lengths);
  return differentiate<4, 4, 4>(p, options, [&](auto q, auto k, auto v) {
    const auto scores = weft::gemm2(q, k, {.transpose_b = true, .alpha = p.scale});
    return weft::gemm2(weft::softmax(weft::causal(weft::ragged(scores, lengths, 3))),
                       weft::ragged(v, lengths, 2)) |
           weft::sequence_mask(lengths, {.axis = 2});
  });
}

const weft_entry tokens_entry(tokens);
const weft_entry mlp_entry(mlp);
const weft_entry norm_entry(normalize);
const weft_entry attention_entry(attend);

}  // namespace
}  // namespace bench
