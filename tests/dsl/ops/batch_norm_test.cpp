// batch_norm, in inference and in training, against plain loops.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

template <class T>
struct layer {
  explicit layer(index_t channels)
      : scale(random_tensor<T>({channels}, 2)),
        bias(random_tensor<T>({channels}, 3)),
        mean(random_tensor<T>({channels}, 4)),
        variance(random_tensor<T>({channels}, 5, 0.1, 2)) {}

  tensor<T, 1> scale, bias, mean, variance;
};

template <class Outputs>
void check_outputs(const Outputs& outputs, const std::array<numbers, 3>& expected,
                   double tolerance = 1e-5) {
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    const auto [out, running_mean, running_variance] = eval(mode, outputs);
    check_close(values_of(out), expected[0], tolerance);
    check_close(values_of(running_mean), expected[1], tolerance);
    check_close(values_of(running_variance), expected[2], tolerance);
  }
}

template <class T>
void check_inference(const shape_t<3>& shape, const batch_norm_params& p) {
  const std::size_t axis = from_front<3>(p.axis);
  const auto x = random_of<T>(shape, 1);
  const layer<T> w(shape[axis]);
  const numbers expected = tabulate(shape, [&](const shape_t<3>& i) {
    const index_t c = i[axis];
    return (at(x, i) - w.mean(c)) / std::sqrt(w.variance(c) + p.epsilon) * w.scale(c) + w.bias(c);
  });
  check_values(x | batch_norm(w.scale, w.bias, w.mean, w.variance, p), expected, tolerance_of<T>);
}

template <class T>
void check_training(const shape_t<3>& shape, const batch_norm_params& p) {
  const std::size_t axis = from_front<3>(p.axis);
  const auto x = random_of<T>(shape, 1);
  const layer<T> w(shape[axis]);
  const auto channel_of = [&](const shape_t<3>& i) { return i[axis]; };
  std::array<numbers, 3> expected;
  expected[0] = plain_norm(x, shape[axis], channel_of, p.epsilon, [&](double y, const auto& i) {
    return y * w.scale(i[axis]) + w.bias(i[axis]);
  });
  for (index_t c = 0; const pool& each : pools_of(x, shape[axis], channel_of)) {
    const double spread = each.variance() * each.count() / (each.count() - (p.unbiased ? 1 : 0));
    expected[1].push_back(p.momentum * w.mean(c) + (1 - p.momentum) * each.mean());
    expected[2].push_back(p.momentum * w.variance(c) + (1 - p.momentum) * spread);
    ++c;
  }
  check_outputs(x | batch_norm(w.scale, w.bias, w.mean, w.variance, p, training), expected,
                tolerance_of<T>);
  CHECK(values_of(w.mean) == values_of(layer<T>(shape[axis]).mean));
  CHECK(values_of(w.variance) == values_of(layer<T>(shape[axis]).variance));
}

TEST_CASE("batch_norm gives ONNX's worked example") {
  const auto pair = [](float a, float b) { return tensor<float, 1>({2}, {a, b}); };
  const auto x = tensor_of<float, 4>({1, 2, 1, 3}, counting(6, -1));
  check_values(batch_norm(x, pair(1, 1.5), pair(0, 1), pair(0, 3), pair(1, 1.5)),
               {-0.999995, 0, 0.999995, -0.2247407, 1, 2.2247407}, 1e-6);
}

TEMPLATE_TEST_CASE("batch_norm normalizes each channel on any axis", "", float, double) {
  for (const shape_t<3> shape : {shape_t<3>{2, 3, 1}, {3, 17, 5}, {2, 5, 131}, {3, 3001, 3}}) {
    for (const batch_norm_params p :
         {batch_norm_params{}, {0.1, 0.25, -1, true}, {0.01, 1, 0, false}}) {
      CAPTURE(shape, p.axis);
      check_inference<TestType>(shape, p);
      check_training<TestType>(shape, p);
    }
  }
}

TEST_CASE("batch_norm broadcasts its parameters, and rank 1 is one channel") {
  const tensor<float, 1> three({1}, {3});
  const tensor<float, 1> x({2}, {1, 5});
  check_values(batch_norm(x, three, 1, three, 4, {.epsilon = 0}), {-2, 4});
  check_values(batch_norm(reshape(x, {1, 2}), three, 1, three, 4, {.epsilon = 0}), {-2, 4});
  check_outputs(batch_norm(x, 1, 0, 1, 2, {.epsilon = 0, .momentum = 0.5}, training),
                {{{-1, 1}, {2}, {3}}});
}

TEST_CASE("batch_norm subtracts a large mean before it scales") {
  for (const index_t n : awkward_lengths) {
    const auto x = tensor_of<float, 1>({2 * n}, repeated({3e6 - 1, 3e6 + 1}, n));
    check_values(batch_norm(x, 1, 0, 3e6, 9, {.epsilon = 0}), repeated({-1.0 / 3, 1.0 / 3}, n));
  }
}

TEST_CASE("the running variance is biased unless asked otherwise") {
  for (const index_t channels : awkward_lengths) {
    const layer<float> w(channels);
    for (const int axis : {1, 2}) {
      for (const bool unbiased : {false, true}) {
        const shape_t<3> shape =
            axis == 1 ? shape_t<3>{1, channels, 2} : shape_t<3>{1, 2, channels};
        const auto x = tensor_of<float>(
            shape, tabulate(shape, [&](auto i) { return i[axis == 1 ? 2 : 1] == 0 ? 0 : 4; }));
        const auto outputs =
            batch_norm(x, w.scale, w.bias, w.mean, w.variance, {1e-5, 0, axis, unbiased}, training);
        check_values(outputs.running_variance, repeated({unbiased ? 8.0 : 4.0}, channels));
      }
    }
  }
}

TEST_CASE("an empty batch leaves the running statistics as they were") {
  const layer<float> w(3);
  const tensor<float, 3> x({0, 3, 4});
  check_values(batch_norm(x, w.scale, w.bias, w.mean, w.variance), {});
  check_outputs(batch_norm(x, w.scale, w.bias, w.mean, w.variance, {}, training),
                {{{}, values_of(w.mean), values_of(w.variance)}}, 0);
}

TEST_CASE("training leaves padding out of the batch's statistics") {
  const tensor<float, 3> x({2, 1, 3}, {0, not_a_number, 99, 4, infinity, 99});
  tensor<int, 1> lengths({2}, {1, 1});
  const auto outputs = batch_norm(ragged(x, lengths, 2), 1, 7, 10, 20,
                                  {.momentum = 0.5, .unbiased = true}, training);
  check_outputs(outputs, {{{6, 0, 0, 8, 0, 0}, {6}, {14}}});
  lengths(0) = lengths(1) = 0;
  check_outputs(outputs, {{repeated({0}, 6), {10}, {20}}}, 0);
}

TEST_CASE("batch_norm refuses bad parameters") {
  const tensor<float, 3> x({2, 3, 4});
  const tensor<float, 1> good({3});
  const tensor<float, 1> bad({4});
  CHECK_ERROR(batch_norm(x, bad, good, good, good), "batch_norm", "scale", "[4]", "3 channels");
  CHECK_ERROR(batch_norm(x, good, bad, good, good), "batch_norm", "bias");
  CHECK_ERROR(batch_norm(x, good, good, bad, good), "batch_norm", "mean");
  CHECK_ERROR(batch_norm(x, good, good, good, bad, {}, training), "batch_norm", "variance");
  CHECK_ERROR(batch_norm(x, good, good, good, good, {.epsilon = -1}), "batch_norm", "epsilon");
  CHECK_ERROR(batch_norm(x, good, good, good, good, {.momentum = not_a_number}), "momentum");
  CHECK_ERROR(batch_norm(x, good, good, good, good, {.axis = 3}), "batch_norm", "axis 3");
}

}  // namespace
}  // namespace weft::test
