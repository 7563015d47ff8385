// The gradients of convolution and pooling, dense and under a mask.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

/// A batch of three images, and a mask on either spatial axis of a result, or on neither.
struct images {
  tensor<double, 4> with_channels(index_t count) const {
    return axis == 1 ? reals({3, count, 5, 6}, 1) : reals({3, 5, 6, count}, 1);
  }

  auto masked(const auto& y) const {
    const int spatial = (axis == 1 ? 2 : 1) + std::max(masked_axis, 0);
    return sequence_mask(y, lengths, {.use_sequence_length = masked_axis >= 0, .axis = spatial});
  }

  int axis = GENERATE(1, -1);
  int masked_axis = GENERATE(-1, 0, 1);
  tensor<int, 1> lengths{{3}, {1, 0, 9}};
};

TEST_CASE_METHOD(images, "convolution has gradients, in groups of any size") {
  const auto [channels, filters, groups] =
      GENERATE(std::array{2, 4, 1}, std::array{4, 6, 2}, std::array{3, 6, 3}, std::array{1, 1, 1});
  auto x = with_channels(channels);
  auto w = reals({filters, channels / groups, 2, 3}, 2);
  const conv_params p{{1, 3}, {3, 1}, 0, {2, 1}, groups, axis};
  check_gradients(masked(conv(x, w, p)), x, w);
}

TEST_CASE_METHOD(images, "pooling has gradients") {
  auto x = with_channels(GENERATE(1, 11));
  const pool_params p{{2, 3}, 2, 1, 1, {2, 1}, true, masked_axis == 0, axis};
  check_gradients(masked(max_pool(x, p) + average_pool(x, p)), x);
}

TEST_CASE("windows that slide across the samples end their padding") {
  auto x = reals({3, 3, 2}, 1);
  const auto y = conv(tanh(x), reals({2, 2, 2}, 2), {.padding = 1, .padding_end = 0, .axis = -1});
  check_gradients(sequence_mask(y, tensor<int, 1>({3}, {1, 3, 1})), x);
}

TEST_CASE("the gradient by filters adds up many bands, channels and filters") {
  const auto [length, channels, filters, groups] =
      GENERATE(std::array{600, 13, 70, 1}, std::array{40, 37, 37, 37});
  const auto x = reals({7, length, channels}, 1), dy = reals({7, length, filters}, 2);
  const auto w = reals({filters, channels / groups, 3}, 3);
  tensor<double, 3> expected(w.shape());
  for (index_t at = 0; at < dy.size(); ++at) {
    const index_t sample = at / filters / length, t = at / filters % length, filter = at % filters;
    for (index_t term = 0; term < w.shape()[1] * 3; ++term) {
      const index_t tap = term % 3, channel = term / 3 + (groups > 1 ? filter : 0);
      if (t + tap > 0 && t + tap <= length)
        expected(filter, term / 3, tap) += dy(sample, t, filter) * x(sample, t + tap - 1, channel);
    }
  }
  for (const options& mode : every_mode()) {
    const auto y = conv(x, w, {.padding = 1, .groups = groups, .axis = -1});
    check_close(values_of(eval(mode, vjp(y, dy, w))), values_of(expected), 1e-11);
  }
}

TEST_CASE("the gradients of convolution and pooling can be differentiated again") {
  auto x = reals({2, 2, 7}, 1), w = reals({3, 2, 2}, 2);
  const auto by_w = grad(sum(square(max_pool(conv(x, w), {.kernel = 3, .stride = 2}))), w);
  check_against(by_w, [&] { return eval(by_w); }, x, w);
}

}  // namespace
}  // namespace weft::test
