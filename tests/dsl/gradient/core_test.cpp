// The gradients of products, norms, softmax and masks.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("gemm2 has gradients under any transposes, axis and broadcasting") {
  const bool turns_a = GENERATE(false, true), turns_b = GENERATE(false, true);
  auto a = turns_a ? reals({2, 4, 3}, 1) : reals({2, 3, 4}, 1);
  auto b = turns_b ? reals({5, 4}, 2) : reals({4, 5}, 2);
  check_gradients(gemm2(a, b, {turns_a, turns_b, 0.5}), a, b);
  auto square_a = reals({3, 2, 3}, 3), square_b = reals({3, 1, 3}, 4);
  check_gradients(gemm2(square_a, square_b, {turns_a, turns_b, -2, 0}), square_a, square_b);
}

TEST_CASE("the main pipeline has gradients, and NaN in its padding reaches none") {
  auto x = reals({3, 4, 5}, 1);
  auto w = reals({5, 6}, 2);
  auto gamma = reals({GENERATE(6, 2)}, 3), beta = reals({6}, 4);
  const tensor<int, 1> lengths({3}, {4, 0, 2});
  const int batch_axes = GENERATE(2, 1);
  x(1, 0, 0) = NAN;
  if (batch_axes == 2) x(2, 3, 1) = NAN;
  const auto y = gemm2(x, constant(w)) | group_norm(gamma, beta, {2, 1e-3, -1, batch_axes}) |
                 sequence_mask(lengths, {.value = 3, .axis = 1});
  check_gradients(y, x, w, gamma, beta);
}

TEST_CASE("weights for each group may lie side by side, and have no channels") {
  const index_t channels = GENERATE(6, 0);
  const auto x = reals({2, channels, 3}, 1);
  const auto both = reals({4}, 2);
  const tensor_view<const double, 1> gamma(both.data(), {2}), beta(both.data() + 2, {2});
  const auto y = group_norm(x, gamma, beta, {2});
  check_values(grad(sum(y), gamma), {0, 0});
  check_values(grad(sum(y), beta), std::vector(2, 3 * static_cast<double>(channels)));
}

TEST_CASE("norms leave ragged padding out of their gradients") {
  auto x = reals({3, 4, 5}, 1);
  auto scale = reals({4}, 2), bias = reals({4}, 3), mean = reals({4}, 4),
       variance = reals({4}, 5, 1, 2), gamma = reals({5}, 6);
  check_gradients(batch_norm(x, scale, bias, mean, variance), x, scale, bias, mean, variance);
  x(1, 2, 4) = NAN;
  const auto live = ragged(x, tensor<int, 1>({3}, {5, 3, 0}), 2);
  const auto trained = batch_norm(live, scale, bias, mean, variance, {.unbiased = true}, training);
  check_gradients(trained.out, x, scale, bias);
  check_gradients(trained.running_variance, x, variance);
  check_gradients(layer_norm(live, gamma, 0) + rms_norm(live, gamma), x, gamma);
}

TEST_CASE("padded causal attention has gradients") {
  auto q = reals({2, 5, 3}, 1), k = reals({2, 5, 3}, 2), v = reals({2, 5, 3}, 3);
  const tensor<int, 1> lengths({2}, {5, 3});
  q(1, 4, 0) = k(1, 3, 1) = v(1, 4, 2) = NAN;
  const auto weights = softmax(causal(ragged(gemm2(q, k, {.transpose_b = true}), lengths, 2)));
  check_gradients(sequence_mask(gemm2(weights, ragged(v, lengths, 1)), lengths, {.axis = 1}), q, k,
                  v);
}

TEST_CASE("cross_entropy has a gradient, which skips padded rows") {
  auto h = reals({2, 3, 4}, 1);
  auto w = reals({4, 5}, 2);
  h(1, 2, 0) = NAN;
  const tensor<int, 2> labels({2, 3}, {0, -100, 4, 2, 3, 1});
  check_gradients(mean(ragged(cross_entropy(gemm2(h, w), labels), tensor<int, 1>({2}, {3, 2}), 1)),
                  h, w);
}

}  // namespace
}  // namespace weft::test
