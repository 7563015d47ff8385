// `causal`: padding above a diagonal, in statistics and products.
#include "support/testing.hpp"

namespace weft::test {
namespace {

using matrices = tensor<float, 3>;

/// Attention in which query i sees the keys up to `i + offset` and below its sample's length.
std::vector<double> attention_by_loops(const matrices& q, const matrices& k, const matrices& v,
                                       index_t offset, const std::vector<index_t>& lengths) {
  std::vector<double> result;
  for (index_t b = 0; b < q.shape()[0]; ++b) {
    for (index_t i = 0; i < q.shape()[1]; ++i) {
      std::vector<double> mixed(static_cast<std::size_t>(v.shape()[2]));
      double total = 0;
      for (index_t j = 0; j <= i + offset && j < lengths.begin()[b]; ++j) {
        double score = 0;
        for (index_t c = 0; c < q.shape()[2]; ++c) score += double{q(b, i, c)} * k(b, j, c);
        total += std::exp(score);
        for (index_t c = 0; c < v.shape()[2]; ++c) mixed.begin()[c] += std::exp(score) * v(b, j, c);
      }
      for (const double each : mixed) result.push_back(total == 0 ? 0 : each / total);
    }
  }
  return result;
}

TEST_CASE("causal leaves out what lies above the diagonal", "[core]") {
  const tensor<float, 2> x({2, 3}, {1, 2, 4, 8, 16, 32});
  check_values(sum(causal(x), axes(1)), {3, 56});
  check_values(sum(x | causal(), axes(1)), {3, 56});
  check_values(sum(x | causal(0), axes(1)), {1, 24});
  check_values(sum(causal(x, -1), axes(1)), {0, 8});
  check_values(sum(causal(x, 0), axes(0)), {9, 16, 0});
  check_values(sum(causal(x, std::numeric_limits<index_t>::max()), axes(1)), {7, 56});
  check_values(sum(causal(x, std::numeric_limits<index_t>::min()), axes(1)), {0, 0});
  check_values(softmax(causal(x, -1)), {0, 0, 0, 1, 0, 0});
}

TEST_CASE("causal attention is right across blocks, and nests with ragged") {
  const auto [queries, keys, width] =
      GENERATE(std::array<index_t, 3>{1, 40, 8}, std::array<index_t, 3>{50, 30, 1},
               std::array<index_t, 3>{530, 600, 17});
  const auto q = random_tensor<float>({2, queries, 4}, 1),
             k = random_tensor<float>({2, keys, 4}, 2);
  const auto v = random_tensor<float>({2, keys, width}, 3);
  const tensor<index_t, 1> lengths({2}, {keys / 2, keys});
  const auto scores = gemm2(q, k, {.transpose_b = true});
  check_values(gemm2(softmax(causal(scores)), v),
               attention_by_loops(q, k, v, keys - queries, {keys, keys}));
  check_values(gemm2(softmax(ragged(causal(scores, 3), lengths, 2)), v),
               attention_by_loops(q, k, v, 3, {keys / 2, keys}));
}

TEST_CASE("a plan reads the offset at each run, and nothing of a cache beyond it") {
  const auto q = random_tensor<float>({1, 9, 4}, 1);
  tensor<int, 0> offset;
  matrices k({1, 60, 4}), v({1, 60, 20}), out({1, 9, 20});
  const plan step =
      prepare(into(out, gemm2(softmax(causal(gemm2(q, k, {.transpose_b = true}), offset)), v)));
  for (const int position : {20, 20, -4, 45}) {
    offset() = position;
    k = random_tensor<float>({1, 60, 4}, 2);
    v = random_tensor<float>({1, 60, 20}, 3);
    // Only the last query sees this entry, and none those after it.
    k(0, position + 8, 0) = v(0, position + 8, 0) = v(0, position + 9, 1) = std::nanf("");
    step.run();
    check_close(values_of(out), attention_by_loops(q, k, v, position, {60}), 1e-5);
    CHECK(!std::isnan(out(0, 7, 0)));
  }
}

TEST_CASE("causal attention skips the dead half of both products") {
  const matrices x({2, 4096, 64});
  const auto scores = gemm2(x, x, {.transpose_b = true});
  const index_t full = explain(gemm2(softmax(scores), x)).gemm_flops;
  CHECK(explain(gemm2(softmax(causal(scores)), x)).gemm_flops < full * 52 / 100);
}

}  // namespace
}  // namespace weft::test
