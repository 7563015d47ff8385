// The main pipeline, normalised by token and by channel.
#include "pipelines/entry.hpp"
#include "problems/group_norm.hpp"

namespace bench {
namespace {

template <class Problem>
job by_token(Problem& p, const weft::options& options) {
  const product<float>& g = p.gemm;
  const auto x = stored(g.a, g.transpose_a, g.m, g.k, g.batch);
  const auto w = stored(g.b, g.transpose_b, g.k, g.n);
  const auto gamma = flat(p.gamma), beta = flat(p.beta);
  const auto lengths = flat(p.sequences.lengths);
  const auto out = weft::view(g.c, {g.batch, g.m, g.n});
  const int groups = static_cast<int>(p.layout.groups);

  const auto pipeline = [=] {
    return weft::gemm2(x, weft::constant(w), {g.transpose_a, g.transpose_b}) |
           weft::group_norm(gamma, beta, {.num_groups = groups, .axis = -1, .batch_axes = 2}) |
           weft::sequence_mask(lengths, {.axis = 1});
  };
  job result = planned(weft::prepare(options, weft::into(out, pipeline())));
  if (p.one_shot) result.run = [=] { weft::eval(options, weft::into(out, pipeline())); };
  return result;
}

job by_channel(channel_norm& p, const weft::options& options) {
  const product<float>& g = p.gemm;
  const auto a = stored(g.a, g.transpose_a, g.m, g.k, g.batch);
  const auto b = stored(g.b, g.transpose_b, g.k, g.n, g.batch);
  const int groups = static_cast<int>(p.layout.groups);

  const auto y = weft::gemm2(a, b, {g.transpose_a, g.transpose_b}) |
                 weft::group_norm(flat(p.gamma), flat(p.beta), {.num_groups = groups}) |
                 weft::sequence_mask(flat(p.sequences.lengths), {.axis = 1});
  return planned(weft::prepare(options, weft::into(weft::view(g.c, y.shape()), y)));
}

const weft_entry token_entry(by_token<token_norm>);
const weft_entry live_entry(by_token<token_norm_live>);
const weft_entry channel_entry(by_channel);

}  // namespace
}  // namespace bench
