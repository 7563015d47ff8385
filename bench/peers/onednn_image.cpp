// oneDNN's convolution and pooling, twice: "onednn" works on the images as they lie, and
// "onednn_blocked" reorders them to blocks of channels and back, which is timed too.
#include "peers/onednn_primitives.hpp"
#include "peers/parallel.hpp"
#include "problems/image.hpp"

namespace bench::onednn {
namespace {

using dnnl::algorithm;
constexpr auto inference = dnnl::prop_kind::forward_inference;

dnnl::memory images(const float* data, const image_layer& p, index_t channels, index_t side) {
  const dims shape{p.batch, channels, side, side};
  if (!p.channels_last) return wrap(data, shape);
  return wrap(data, shape, {side * side * channels, 1, side * channels, channels});
}

/// Batch norm is folded into the weights and a bias, and relu is a post-op.
job convolve(const image_layer& p, const dnnl::memory& from, const dnnl::memory& to) {
  buffer<float> weights(p.w.size()), shifts(p.filters);
  const index_t terms = p.w.size() / p.filters;
  for (index_t i = 0; i < weights.size(); ++i) {
    const index_t o = i / terms;
    const float factor = p.scale[o] / std::sqrt(p.variance[o] + static_cast<float>(p.epsilon));
    weights[i] = p.w[i] * factor;
    shifts[o] = p.bias[o] - p.mean[o] * factor;
  }
  const auto w = p.work == window_work::dense
                     ? wrap(weights.data(), {p.filters, p.channels, p.kernel, p.kernel})
                     : wrap(weights.data(), {p.filters, 1, 1, p.kernel, p.kernel});
  const auto bias = wrap(shifts.data(), {p.filters});
  const epilogue after = epilogue().apply(algorithm::eltwise_relu);
  const dims padding(2, p.padding());
  const auto description = describe<dnnl::convolution_forward>(
      after, inference, algorithm::convolution_auto, from.get_desc(), any_layout(w),
      bias.get_desc(), to.get_desc(), dims(2, p.stride), padding, padding);
  return call(description,
              {{DNNL_ARG_SRC, from},
               {DNNL_ARG_WEIGHTS, repack(w, description.weights_desc())},
               {DNNL_ARG_BIAS, repack(bias, bias.get_desc())},
               {DNNL_ARG_DST, to}},
              after);
}

job slide(const image_layer& p, const dnnl::memory& from, const dnnl::memory& to) {
  if (p.has_weights()) return convolve(p, from, to);
  const algorithm rule = p.work == window_work::maximum ? algorithm::pooling_max
                                                        : algorithm::pooling_avg_exclude_padding;
  const dims padding(2, p.padding());
#if DNNL_VERSION_MAJOR >= 3
  using pooling = dnnl::pooling_forward;
#else
  using pooling = dnnl::pooling_v2_forward;
#endif
  return call(describe<pooling>({}, inference, rule, from.get_desc(), to.get_desc(),
                                dims(2, p.stride), dims(2, p.kernel), dims(2, 0), padding, padding),
              {{DNNL_ARG_SRC, from}, {DNNL_ARG_DST, to}});
}

job reorder(dnnl::memory from, dnnl::memory to) {
  return {
      [from, to, primitive = dnnl::reorder(from, to), stream = dnnl::stream(engine())]() mutable {
        primitive.execute(stream, from, to);
        stream.wait();
      }};
}

template <bool Blocked>
job prepare(image_layer& p, int threads) {
  omp_set_num_threads(threads);
  const auto from = images(p.x.data(), p, p.channels, p.side),
             to = images(p.out.data(), p, p.filters, p.out_side());
  if (!Blocked) return slide(p, from, to);
  const bool has_wide_vectors = (static_cast<int>(dnnl::get_effective_cpu_isa()) &
                                 static_cast<int>(dnnl::cpu_isa::avx512_core)) ==
                                static_cast<int>(dnnl::cpu_isa::avx512_core);
  const auto blocks = [&](index_t channels, index_t side) {
    using tag = dnnl::memory::format_tag;
    return dnnl::memory({{p.batch, channels, side, side},
                         dnnl::memory::data_type::f32,
                         has_wide_vectors ? tag::nChw16c : tag::nChw8c},
                        engine());
  };
  const auto result = blocks(p.filters, p.out_side());
  // Its kernel for a first layer reads the few channels as they lie.
  if (p.channels <= 3) return then(slide(p, from, result), reorder(result, to));
  const auto source = blocks(p.channels, p.side);
  return then(then(reorder(from, source), slide(p, source, result)), reorder(result, to));
}

const entry<image_layer> plain_entry("onednn", prepare<false>);
const entry<image_layer> blocked_entry("onednn_blocked", prepare<true>);

}  // namespace
}  // namespace bench::onednn
