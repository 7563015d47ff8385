// NaN in padding reaches no gradient, even where the gradient cannot carry its padding along.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

/// Three sequences with NaN in their padding, and a layer over them whose weights it could spoil.
struct padded_layer {
  padded_layer() { x = sequence_mask(x, lengths, {.value = NAN, .axis = 1}); }

  auto masked(const auto& y) const { return sequence_mask(y, lengths, {.axis = 1}); }
  auto hidden() const { return gemm2(x, w); }

  tensor<int, 1> lengths{{3}, {5, 0, 2}};
  tensor<double, 3> x = reals({3, 5, 4}, 1);
  tensor<double, 2> w = reals({4, 4}, 2);
};

TEST_CASE_METHOD(padded_layer, "NaN in padding stays out where unlike gradients add up") {
  const auto h = hidden();
  const tensor<int, 1> shorter({3}, {3, 0, 1});
  check_gradients(masked(h) + sequence_mask(h, shorter, {.axis = 1}), x, w);
  check_gradients(masked(h) + slice(slice(h, 0, 0, 1), 1, 0, 1), w);
}

TEST_CASE_METHOD(padded_layer, "NaN in padding stays out of a causal conv and of pooling") {
  const int stride = GENERATE(1, 2);
  auto filters = reals({2, 4, 2}, 3);
  const auto sums = conv(hidden(), filters, {stride, 2, 0, 2, 1, -1});
  const auto y =
      max_pool(sums, {.kernel = 2, .stride = 1, .padding = 1, .padding_end = 0, .axis = -1});
  const tensor<int, 1> fewer({3}, {4 / stride + 1, 0, 2 / stride});
  check_gradients(sequence_mask(y, fewer, {.axis = 1}), w, filters);
}

TEST_CASE_METHOD(padded_layer, "NaN in padding stays out behind indexing and merged samples") {
  const tensor<int, 1> earlier({5}, {0, 0, 1, 2, 3});
  check_gradients(masked(gather(hidden(), earlier, {1})), w);
  const bool turns = GENERATE(false, true);
  const auto rows = reshape(x, {-1, 4});
  tensor<double, 2> tokens = rows, columns = transpose(rows);
  const auto product = gemm2(w, turns ? tokens : columns, {.transpose_b = turns});
  check_gradients(masked(reshape(transpose(product), x.shape())), w);
}

TEST_CASE_METHOD(padded_layer, "NaN in padding stays out behind norms and scans") {
  // A shift by one step is enough for the gradient to lose its padding.
  const auto shifted = [&](const auto& y) { return masked(pad(slice(y, 1, 0, 4), 1, 1, 0)); };
  check_gradients(shifted(softmax(log_softmax(layer_norm(hidden(), 1, 0)))), w);
  check_gradients(shifted(linear_scan(cumprod(hidden(), 1), hidden(), {1})), w);
}

TEST_CASE_METHOD(padded_layer, "causal attention needs no mask but the last to keep NaN out") {
  const auto attend = [](const auto& h) {
    return gemm2(softmax(causal(gemm2(h, h, {.transpose_b = true}))), h);
  };
  check_gradients(masked(attend(attend(hidden()))), w);
}

TEST_CASE_METHOD(padded_layer, "padding that was lost stays lost when its lengths come again") {
  auto keys = reals({3, 5, 4}, 3);
  const auto scores = sequence_mask(gemm2(x, keys, {.transpose_b = true}), lengths, {.axis = 2});
  const auto merged = reshape(reshape(scores, {15, 5}), scores.shape());
  check_gradients(masked(merged), keys);
  check_gradients(masked(sequence_mask(merged, lengths, {.axis = 2})), keys);
  const auto sums = conv(hidden(), reals({2, 4, 2}, 4), {.axis = -1});
  check_gradients(masked(pad(sums, 1, 1, 0)), w);
}

TEST_CASE_METHOD(padded_layer, "NaN in masked channels stays out of a depthwise conv") {
  auto filters = reals({10, 1, 2}, 3);
  lengths = lengths * 2;
  check_gradients(masked(conv(x, filters, {.groups = 5})), filters);
}

TEST_CASE_METHOD(padded_layer, "NaN that the result depends on does reach a gradient") {
  x(0, 1, 2) = NAN;
  const auto y = masked(slice(hidden(), 1, 0, 4));
  const tensor<bool, 1> spoiled = any(isnan(grad(sum(y), w)), 1);
  CHECK(values_of(spoiled) == std::vector<double>{0, 0, 1, 0});
}

TEST_CASE("large weights get the gradient of every sample of a time-major batch") {
  const tensor<double, 3> x = broadcast_to(1.0, {2, 3, 64});
  const tensor<double, 2> w({64, 64});
  const tensor<int, 1> lengths({3}, {2, 1, 0});
  check_values(grad(sum(sequence_mask(gemm2(x, w), lengths)), w), std::vector<double>(64 * 64, 3));
}

}  // namespace
}  // namespace weft::test
