// oneDNN's products in bfloat16 and in 8 bits. Both operands are narrowed before the timing.
#include "peers/onednn_primitives.hpp"
#include "problems/narrow.hpp"

#include <omp.h>

namespace bench::onednn {
namespace {

job multiply(narrow_gemm& p, int threads) {
  using type = dnnl::memory::data_type;
  using tag = dnnl::memory::format_tag;
  omp_set_num_threads(threads);
  const product<float>& g = p.gemm;
  const bool in_bytes = p.shape.weights >= storage::bits_8;
  const type narrow = in_bytes ? type::s8 : type::bf16;
  const auto in_steps = [](const buffer<float>& values, const dims& shape,
                           const dnnl::memory::desc& layout) {
    buffer<float> steps(values.size());
    for (index_t i = 0; i < steps.size(); ++i) steps[i] = values[i] / narrow_gemm::step;
    return repack(wrap(steps.data(), shape), layout);
  };

  epilogue after;
  after.apply(dnnl::algorithm::eltwise_linear, narrow_gemm::step * narrow_gemm::step);
  const dnnl::memory c = wrap(g.c, {g.m, g.n});
  const auto description =
      describe<dnnl::matmul>(after, dnnl::memory::desc({g.m, g.k}, narrow, tag::ab),
                             dnnl::memory::desc({g.k, g.n}, narrow, tag::any), c.get_desc());
  return call(description,
              {{DNNL_ARG_SRC, in_steps(p.a, {g.m, g.k}, description.src_desc())},
               {DNNL_ARG_WEIGHTS, in_steps(p.b, {g.k, g.n}, description.weights_desc())},
               {DNNL_ARG_DST, c}},
              after);
}

const entry<narrow_gemm> narrow_entry("onednn", multiply);

}  // namespace
}  // namespace bench::onednn
