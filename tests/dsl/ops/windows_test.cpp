// Convolution and pooling on random geometry, alone and fused.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/random_memory.hpp"

namespace weft::test {
namespace {

using images = tensor<float, 4>;

spatial pair_of(dice& random, int low, int high) {
  return {random.between(low, high), random.between(low, high)};
}

images random_images(dice& random, index_t channels, int axis) {
  const int batch = random.between(1, 3), height = random.between(7, 12),
            width = random.among({7, 9, 20, 41});
  return axis == 1 ? random_tensor<float>({batch, channels, height, width}, 1)
                   : random_tensor<float>({batch, height, width, channels}, 1);
}

TEST_CASE("conv matches its definition on any geometry") {
  for_each_seed(60, [](dice& random) {
    const conv_params p{.stride = pair_of(random, 1, 3),
                        .padding = pair_of(random, 0, 3),
                        .padding_end = pair_of(random, 0, 2),
                        .dilation = pair_of(random, 1, 2),
                        .groups = random.among({1, 1, 2, 19}),
                        .axis = random.among({1, -1})};
    const bool is_narrow = p.groups > 2;
    const int channels = is_narrow ? random.among({1, 1, 2}) : random.among({1, 3, 16, 45});
    const int filters = is_narrow ? random.among({1, 1, 2}) : random.among({1, 5, 8, 35});
    const images x = random_images(random, channels * p.groups, p.axis);
    const auto w = random_tensor<float>(
        {filters * p.groups, channels, random.between(1, 4), random.between(1, 4)}, 2);
    CAPTURE(x.shape(), w.shape(), p.groups, p.axis);
    check_reference(conv(x, w, p), 3e-5);

    images y(conv(x, w, p).shape());
    prepare({.threads = 3, .tile_bytes = random.among({0, 1})}, into(y, conv(x, constant(w), p)))
        .run();
    check_close(values_of(y), values_of(eval(conv(x, w, p))), 0);
  });
}

TEST_CASE("pooling matches its definition on any geometry") {
  for_each_seed(60, [](dice& random) {
    const pool_params p{.kernel = pair_of(random, 1, 4),
                        .stride = pair_of(random, 1, 3),
                        .padding = pair_of(random, 0, 2),
                        .padding_end = pair_of(random, 0, 2),
                        .dilation = pair_of(random, 1, 2),
                        .ceil_mode = random.between(0, 1) == 1,
                        .count_padding = random.between(0, 1) == 1,
                        .axis = random.among({1, -1})};
    images x = random_images(random, random.among({1, 3, 5, 37}), p.axis);
    x.data()[x.size() / 2] = NAN;
    check_reference(max_pool(x, p), 0);
    check_reference(average_pool(x, p));
  });
}

TEST_CASE("many small images are pooled and convolved together") {
  const int axis = GENERATE(1, -1);
  const auto x = random_tensor<float>({GENERATE(9, 2100), 4, 4, 4}, 1);
  check_reference(average_pool(x, {.kernel = 3, .stride = 2, .padding = 1, .axis = axis}));
  check_reference(
      conv(x, random_tensor<float>({4, 1, 2, 2}, 2), {.padding = 1, .groups = 4, .axis = axis}));
}

TEST_CASE("windows read computed values through their halos") {
  for_each_seed(12, [](dice& random) {
    const int axis = random.among({1, -1});
    const images x = random_images(random, 5, axis);
    const auto w = random_tensor<float>({16, 5, 3, 3}, 2),
               each = random_tensor<float>({16, 1, 3, 3}, 3);
    check_reference(x * 2 | conv(w, {.padding = 1, .axis = axis}) | relu() |
                        conv(each, {.padding = random.between(1, 2), .groups = 16, .axis = axis}) |
                        max_pool({.kernel = 3, .stride = 2, .padding = 1, .axis = axis}),
                    1e-4);
  });
}

TEST_CASE("conv takes one and three spatial axes, doubles, deep filters and empty batches") {
  const int axis = GENERATE(1, -1);
  check_reference(
      conv(random_tensor<double>({2, 6, 6, 6, 6}, 1), random_tensor<double>({10, 3, 2, 3, 2}, 2),
           {.stride = {2, 1, 2}, .padding = 1, .groups = 2, .axis = axis}),
      1e-12);
  check_reference(conv(random_tensor<float>({1, 300, 300}, 1), random_tensor<float>({9, 300, 5}, 2),
                       {.stride = 9, .axis = axis}),
                  1e-4);
  check_values(conv(tensor<float, 3>({0, 4, 4}), tensor<float, 3>({2, 4, 1}), {.axis = axis}), {});
  check_values(
      max_pool(tensor<std::uint8_t, 3>({1, 2, 2}, {200, 1, 2, 3}), {.kernel = 2, .axis = axis}),
      {200, 3});
}

TEST_CASE("a convolution and what follows it are one pass, with no unfolded copy") {
  const images x({8, 56, 56, 64}), w({64, 64, 3, 3});
  const tensor<float, 1> c({64});
  const explanation report = explain(
      {.threads = 2, .tile_bytes = 1 << 19},
      relu(batch_norm(conv(x, constant(w), {.padding = 1, .axis = -1}), c, c, c, c, {.axis = -1}) +
           x));
  CHECK(report.passes.back().stages.front().name == "conv");
  CHECK(report.scratch_bytes < x.size() * 4 / 4);
}

TEST_CASE("bad windows are errors that name the field") {
  const images x({1, 4, 5, 5}), w({6, 4, 3, 3});
  CHECK_ERROR(conv(x, w, {.stride = 0}), "conv", "stride is [0]");
  CHECK_ERROR(conv(x, w, {.padding = {1, 1, 1}}), "padding has 3 numbers");
  CHECK_ERROR(conv(x, w, {.dilation = 3}), "spans 7", "[1, 4, 5, 5]");
  CHECK_ERROR(conv(x, w, {.groups = 4}), "groups is 4", "6 filters");
  CHECK_ERROR(conv(x, w, {.axis = -1}), "reads 4 channels", "has 5");
  CHECK_ERROR(conv(x, w, {.axis = 2}), "axis 1 or -1");
  CHECK_ERROR(max_pool(x, {.stride = 2}), "max_pool", "kernel is required");
}

}  // namespace
}  // namespace weft::test
