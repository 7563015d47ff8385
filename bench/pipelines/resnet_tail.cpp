// A product, batch norm, residual and relu.
#include "pipelines/entry.hpp"
#include "problems/product.hpp"

namespace bench {
namespace {

job tail(resnet_tail& p, const weft::options& options) {
  const product<float>& g = p.gemm;
  const auto y =
      weft::gemm2(weft::view(g.a, {g.m, g.k}), weft::constant(weft::view(g.b, {g.k, g.n}))) |
      weft::batch_norm(flat(p.scale), flat(p.bias), flat(p.mean), flat(p.variance)) |
      weft::add(weft::view(p.residual.data(), {g.m, g.n})) | weft::relu();
  return planned(weft::prepare(options, weft::into(weft::view(g.c, y.shape()), y)));
}

const weft_entry tail_entry(tail);

}  // namespace
}  // namespace bench
