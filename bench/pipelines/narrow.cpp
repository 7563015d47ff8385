// Products with narrow weights, beside weft's own in float.
#include "problems/narrow.hpp"

#include "pipelines/entry.hpp"

namespace bench {
namespace {

job multiply_by(narrow_gemm& p, const weft::options& options, const auto& weights,
                weft::precision allowed = weft::precision::full) {
  const auto y =
      weft::gemm2(stored(p.gemm.a, false, p.gemm.m, p.gemm.k), weights, {.precision = allowed});
  job result = planned(weft::prepare(options, weft::into(weft::view(p.gemm.c, y.shape()), y)));
  if (allowed != weft::precision::full)
    result.work = {};  // The roofline knows only the peak of floats.
  return result;
}

auto floats_of(const narrow_gemm& p) { return stored(p.gemm.b, false, p.gemm.k, p.gemm.n); }

job multiply(narrow_gemm& p, const weft::options& options) {
  using weft::precision;
  const narrow_gemm::spec& s = p.shape;
  if (s.weights >= storage::bits_8) {
    const auto weights =
        weft::quantize(floats_of(p), {s.weights == storage::bits_8 ? 8 : 4, s.group});
    return multiply_by(p, options, weights, s.narrows_rows ? precision::int8 : precision::full);
  }
  const weft::tensor<weft::bfloat16, 2> halves = floats_of(p);
  const precision allowed = s.narrows_rows ? precision::bfloat16 : precision::full;
  if (s.weights == storage::plain_bfloat16) return multiply_by(p, options, halves, allowed);
  if (s.weights == storage::constant_bfloat16)
    return multiply_by(p, options, weft::constant(halves), allowed);
  return multiply_by(p, options, weft::pack(halves), allowed);
}

const weft_entry narrow_entry(multiply);
const entry<narrow_gemm> plain_entry("weft_float", [](narrow_gemm& p, int threads) {
  return multiply_by(p, {.threads = threads}, floats_of(p));
});
const entry<narrow_gemm> constant_entry("weft_constant_float", [](narrow_gemm& p, int threads) {
  return multiply_by(p, {.threads = threads}, weft::constant(floats_of(p)));
});

}  // namespace
}  // namespace bench
