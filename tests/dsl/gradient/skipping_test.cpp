// Padding travels backward with a gradient, so the products before it skip their padded rows.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

/// A layer over three sequences, of which a quarter is live.
struct first_layer {
  auto hidden() const { return gemm2(x, w); }

  static auto masked(const auto& y, const tensor<int, 1>& by) {
    return sequence_mask(y, by, {.axis = 1});
  }

  /// Checks the gradients, and that they multiply only so many of the layer's rows.
  void check_rows(const auto& y, index_t rows) {
    check_gradients(y, w);
    const tensor<double, std::remove_cvref_t<decltype(y)>::rank> dy(y.shape());
    index_t flops = 0;
    for (const auto& pass : explain(vjp(y, dy, w)).passes) {
      for (const auto& stage : pass.stages) flops += stage.name == "gemm2" ? stage.flops : 0;
    }
    CHECK(flops == rows * 2 * w.size());
  }

  tensor<int, 1> lengths{{3}, {8, 0, 4}};
  tensor<double, 3> x = reals({3, 16, 3}, 1);
  tensor<double, 2> w = reals({3, 4}, 2);
};

TEST_CASE_METHOD(first_layer, "padding passes through windows, and grows by their reach") {
  const auto filters = reals({2, 4, 3}, 3);
  const int before = GENERATE(0, 1, 2);
  const auto sums = conv(hidden(), filters, {.padding = before, .axis = -1});
  check_rows(masked(sums, lengths), 12 + 2 * (2 - before));
  const auto means = average_pool(hidden(), {.kernel = 3, .stride = 1, .axis = -1});
  check_rows(masked(means, lengths), 12 + 2 * 2);
  check_rows(masked(windows(hidden(), 1, 3, 1), lengths), 12 + 2 * 2);
}

TEST_CASE_METHOD(first_layer, "padding passes through views that move or merge its axis") {
  check_rows(masked(slice(hidden(), 1, 3, 16), lengths), 12 + 2 * 3);
  check_rows(masked(concat(slice(x, 1, 0, 5), slice(hidden(), 2, 0, 3), 1), lengths), 3);
  check_rows(masked(reshape(hidden(), {3, 8, 8}), lengths), 24);
  const auto mode = GENERATE(pad_mode::constant, pad_mode::reflect);
  check_rows(masked(pad(hidden(), 1, 2, 1, {.mode = mode}), lengths),
             mode == pad_mode::constant ? 8 : 16);
}

TEST_CASE_METHOD(first_layer, "padding passes through indexing on other axes") {
  check_rows(masked(gather(hidden(), tensor<int, 1>({2}, {3, 3}), {.axis = 2}), lengths), 12);
  const tensor<int, 3> chosen({1, 1, 2}, {1, 2});
  check_rows(masked(take_along_axis(hidden(), chosen, {.axis = 2}), lengths), 12);
}

TEST_CASE_METHOD(first_layer, "top_k skips padding, whichever of its results is read") {
  const auto y = masked(top_k(hidden(), 2).values, lengths);
  CHECK(explain(y).gemm_flops == 12 * 2 * w.size());
  check_rows(y, 2 * 12);
}

TEST_CASE_METHOD(first_layer, "gradients with unlike padding add up to the longer") {
  const auto h = hidden();
  check_rows(masked(h, lengths) + masked(h, tensor<int, 1>({3}, {1, 2, 5})), 15);
}

TEST_CASE_METHOD(first_layer, "attention loses no padding, so nothing is searched for NaN") {
  const auto scores = gemm2(x, x, {.transpose_b = true});
  const auto y = gemm2(softmax(causal(ragged(scores, lengths, 2))), ragged(x, lengths, 1));
  for (const auto& pass : explain(grad(sum(masked(y, lengths)), x)).passes)
    CHECK(std::ranges::count(pass.stages, "screen", &explanation::stage::name) == 0);
}

TEST_CASE("the gradient of an embedding takes only live rows") {
  auto table = reals({6, 3}, 1);
  const tensor<int, 3> ids({3, 3, 2}, {0, 1, 2, 3, 4, 5, 5, 5, 1, 0, 2, 2, 3, 1, 4, 0, 0, 5});
  const tensor<int, 1> lengths({3}, {2, 0, 3});
  const int axis = GENERATE(0, 1, 2, 3);
  check_gradients(sequence_mask(gather(table, ids), lengths, {.axis = axis}), table);
}

TEST_CASE("a stack of convolutions skips padding in every layer, forward and backward") {
  const tensor<float, 3> x({4, 256, 16}), w({16, 16, 3}), v({16, 16, 3});
  const auto flops_with = [&](int length) {
    const tensor<int, 1> lengths({4}, {length, length, length, length});
    const conv_params same{.padding = 1, .axis = -1};
    const auto h = max_pool(relu(conv(x, w, same)), {.kernel = 2, .axis = -1});
    const auto y = sequence_mask(h + conv(h, v, same), lengths, {.axis = 1});
    return explain(grad(sum(square(y)), x, w, v)).gemm_flops;
  };
  CHECK(flops_with(128) == 3 * (256 + 128) * 4 * 2 * w.size());
  CHECK(flops_with(32) < flops_with(128) * 28 / 100);
}

}  // namespace
}  // namespace weft::test
