// A product alone.
#include "pipelines/entry.hpp"
#include "problems/product.hpp"

namespace bench {
namespace {

template <class T>
job multiply(plain_gemm<T>& p, const weft::options& options) {
  const product<T>& g = p.gemm;
  const auto y = weft::gemm2(stored(g.a, g.transpose_a, g.m, g.k),
                             stored(g.b, g.transpose_b, g.k, g.n), {g.transpose_a, g.transpose_b});
  return planned(weft::prepare(options, weft::into(weft::view(g.c, y.shape()), y)));
}

const weft_entry float_entry(multiply<float>);
const weft_entry double_entry(multiply<double>);

}  // namespace
}  // namespace bench
