// The snippets of docs/narrow.md: packed weights, a cache, and a model built in a loop.
#include <weft/reference.hpp>
#include <weft/weft.hpp>

#include "support/checks.hpp"

namespace {

void run() {
  const auto stored = example::generated<weft::bfloat16>({64, 64}, -0.1, 0.1);
  const auto x = example::generated({1, 64});

  const auto w = weft::pack(weft::transpose(stored));  // evaluated and packed now, once
  const auto wq = weft::quantize(weft::transpose(stored), {.bits = 8, .group_size = 32});
  const auto y = weft::gemm2(x, w) + weft::gemm2(x, wq, {.precision = weft::precision::int8});
  example::require_close("both products", weft::eval(y),
                         weft::reference(2 * weft::gemm2(x, weft::transpose(stored))), 0.02);

  weft::tensor<float, 2> cache({100, 64}), out({1, 64});
  weft::tensor<int, 0> position;
  const auto keys = weft::update_at(cache, 0, position, y);
  const auto shares =
      weft::softmax(weft::causal(weft::gemm2(y, keys, {.transpose_b = true}), position));
  const auto step =
      weft::prepare(weft::into(cache, keys), weft::into(out, weft::gemm2(shares, keys)),
                    weft::into(position, position + 1));
  for (int token = 0; token < 3; ++token) step.run();
  example::require_close("attention to three equal tokens", out, weft::eval(y), 1e-6);

  const std::vector layers{w, wq, w};
  weft::any_expression<float, 2> h = x;
  for (const auto& layer : layers) h = h + weft::relu(weft::gemm2(h, layer));
  weft::tensor<float, 2> expected = x;
  for (const auto& layer : layers)
    expected = weft::reference(expected + weft::relu(weft::gemm2(expected, layer)));
  example::require_close("three layers", weft::eval(h), expected, 1e-5);
}

}  // namespace

int main() { return example::exit_status(run); }
