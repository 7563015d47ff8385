// oneDNN, twice: "onednn" uses its primitives and post-ops wherever this version has them, and
// "onednn_loops" follows its matmul with the hand-written loops.
#include "peers/loops.hpp"
#include "peers/onednn_primitives.hpp"
#include "peers/parallel.hpp"
#include "peers/peers.hpp"

namespace bench {
namespace onednn {
namespace {

using dnnl::algorithm;
constexpr auto inference = dnnl::prop_kind::forward_inference;

job multiply(const product<float>& p, int /*threads*/) { return matmul(p.stacked()); }

job plain(plain_gemm<float>& p, int threads) { return multiply(p.gemm, threads); }

template <class Problem>
job multiply_then_loops(Problem& p, int threads) {
  return then(multiply(p.gemm, threads), loops::normalize(p, threads));
}

job live_rows(token_norm_live& p, int threads) { return loops::on_live_rows(p, threads, multiply); }

job convolve_then_loops(conv_norm_gelu& p, int threads) {
  return then(loops::convolve(p, threads, multiply), loops::normalize(p, threads));
}

job tail_loops(resnet_tail& p, int threads) {
  return then(multiply(p.gemm, threads), loops::finish_tail(p, threads));
}

/// One primitive: batch norm is folded into the weights and a bias, and the rest are post-ops.
job tail_post_ops(resnet_tail& p, int /*threads*/) {
  const auto norm = std::make_shared<loops::folded_norm>(p);
  buffer<float> weights(p.w.size());
  for (index_t i = 0; i < weights.size(); ++i) weights[i] = p.w[i] * norm->factor[i % p.gemm.n];
  product<float> folded = p.gemm;
  folded.b = weights.data();

  epilogue after;
  after.add(wrap(p.residual.data(), {p.gemm.m, p.gemm.n})).apply(algorithm::eltwise_relu);
  const job fused = matmul(folded, after, norm->offset.data());
  return {[run = fused.run, norm] { run(); }, fused.label};
}

job attention_loops(attention& p, int threads) {
  const index_t square = p.shape.steps * p.shape.steps;
  const auto scratch = std::make_shared<buffer<float>>(threads * square);
  std::vector<std::pair<call, call>> calls;
  omp_set_num_threads(1);  // Each thread takes whole heads.
  for (int thread = 0; thread < threads; ++thread) {
    calls.emplace_back(matmul(p.score(0, scratch->data())), matmul(p.mix(0, scratch->data())));
  }
  omp_set_num_threads(threads);
  const auto run = [=, &p] {
    in_turns(p.head_count(), threads, [&](index_t head, int thread) {
      const auto& [score, mix] = calls[static_cast<std::size_t>(thread)];
      float* scores = &(*scratch)[thread * square];
      score.retarget(p.score(head, scores));
      score();
      loops::softmax(p, head, scores);
      mix.retarget(p.mix(head, scores));
      mix();
    });
  };
  return {run, then(calls[0].first, calls[0].second).label};
}

call softmax(const dnnl::memory& rows) {
  const auto layout = rows.get_desc();
#if DNNL_VERSION_MAJOR >= 3
  const auto description = describe<dnnl::softmax_forward>(
      {}, inference, algorithm::softmax_accurate, layout, layout, 1);
#else
  const auto description = describe<dnnl::softmax_forward>({}, inference, layout, 1);
#endif
  return {description, {{DNNL_ARG_SRC, rows}, {DNNL_ARG_DST, rows}}};
}

/// Batched products, with the scale and an additive mask as post-ops of the first.
job attention_primitives(attention& p, int /*threads*/) {
  const index_t heads = p.head_count(), steps = p.shape.steps;
  const auto scores = std::make_shared<buffer<float>>(heads * steps * steps);
  const auto mask = std::make_shared<buffer<float>>(heads * steps);
  for (index_t i = 0; i < mask->size(); ++i) {
    if (i % steps >= p.live_keys(i / steps)) (*mask)[i] = -std::numeric_limits<float>::infinity();
  }
  product<float> score = p.score(0, scores->data()), mix = p.mix(0, scores->data());
  score.batch = mix.batch = heads;

  epilogue after;
  after.apply(algorithm::eltwise_linear, static_cast<float>(p.scale));
  after.add(wrap(mask->data(), heads == 1 ? dims{1, steps} : dims{heads, 1, steps}));
  const job weigh = softmax(wrap(scores->data(), {heads * steps, steps}));
  const job all = then(then(matmul(score, after), weigh), matmul(mix));
  return {[run = all.run, scores, mask] { run(); }, all.label};
}

const auto plain_entry = enter("onednn", plain);
const auto live_entry = enter("onednn_live_rows", live_rows);
const auto tail_entry = enter("onednn", tail_post_ops);
const auto tail_loops_entry = enter("onednn_loops", tail_loops);
const auto attention_entry = enter("onednn", attention_primitives);
const auto attention_loops_entry = enter("onednn_loops", attention_loops);

#if BENCH_ONEDNN_HAS_GROUP_NORM

call group_norm(norm_problem& p) {
  const auto [samples, channels, positions, groups, channels_last] = p.layout;
  const dims shape{samples, channels, positions};  // oneDNN 3.13 crashes at rank 2.
  const dims strides = channels_last ? dims{channels * positions, 1, channels} : dims{};
  const dnnl::memory x = wrap(p.source, shape, strides), y = wrap(p.out.data(), shape, strides);
  const auto description = describe<dnnl::group_normalization_forward>(
      {}, inference, x.get_desc(), y.get_desc(), groups, static_cast<float>(p.eps),
      dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift);
  return {description,
          {{DNNL_ARG_SRC, x},
           {DNNL_ARG_DST, y},
           {DNNL_ARG_SCALE, wrap(p.gamma.data(), {channels})},
           {DNNL_ARG_SHIFT, wrap(p.beta.data(), {channels})}}};
}

/// The activation is a second primitive, which in both layouts is faster than a post-op.
job normalize(norm_problem& p, int threads) {
  if (p.after == activation::none) return then(group_norm(p), loops::zero_padding(p, threads));
  const auto function =
      p.after == activation::silu ? algorithm::eltwise_swish : algorithm::eltwise_gelu_erf;
  const dnnl::memory y = wrap(p.out.data(), {p.out.size()});
  const auto description = describe<dnnl::eltwise_forward>({}, inference, function, y.get_desc(),
                                                           y.get_desc(), 1.0F, 0.0F);
  return then(group_norm(p), call(description, {{DNNL_ARG_SRC, y}, {DNNL_ARG_DST, y}}));
}

job norm_primitives(norm_silu& p, int threads) { return normalize(p, threads); }

template <class Problem>
job multiply_then_primitives(Problem& p, int threads) {
  return then(multiply(p.gemm, threads), normalize(p, threads));
}

job conv_primitives(conv_norm_gelu& p, int threads) {
  const dnnl::memory x = wrap(p.audio.data(), {p.layout.samples, 1, p.length});
  const dnnl::memory w = wrap(p.w.data(), {p.layout.channels, 1, p.kernel});
  const dnnl::memory y =
      wrap(p.out.data(), {p.layout.samples, p.layout.channels, p.layout.positions});
  const auto description = describe<dnnl::convolution_forward>(
      {}, inference, algorithm::convolution_direct, x.get_desc(), any_layout(w), y.get_desc(),
      dims{p.stride}, dims{0}, dims{0});
  const call convolve(description, {{DNNL_ARG_SRC, x},
                                    {DNNL_ARG_WEIGHTS, repack(w, description.weights_desc())},
                                    {DNNL_ARG_DST, y}});
  return then(convolve, normalize(p, threads));
}

const auto norm_entry = enter("onednn", norm_primitives);
const auto token_entry = enter("onednn", multiply_then_primitives<token_norm>);
const auto channel_entry = enter("onednn", multiply_then_primitives<channel_norm>);
const auto conv_entry = enter("onednn", conv_primitives);
constexpr const char* norm_loops_name = "onednn_loops";
#else
constexpr const char* norm_loops_name = "onednn";
#endif

const auto token_loops_entry = enter(norm_loops_name, multiply_then_loops<token_norm>);
const auto channel_loops_entry = enter(norm_loops_name, multiply_then_loops<channel_norm>);
const auto conv_loops_entry = enter(norm_loops_name, convolve_then_loops);

}  // namespace
}  // namespace onednn

std::string onednn_version() {
  const dnnl::version_t& v = *dnnl::version();
  return std::to_string(v.major) + '.' + std::to_string(v.minor) + '.' + std::to_string(v.patch);
}

}  // namespace bench
