// A sample's bits do not depend on the batch around it.
#include "support/testing.hpp"

#include "dsl/random_memory.hpp"

namespace weft::test {
namespace {

/// Evaluates `pipeline(x, lengths)` on a random batch, and on one of its samples alone.
template <class Pipeline>
void check_one_sample(dice& random, const shape3& shape, const Pipeline& pipeline) {
  random_memory memory(random);
  const view3 x = memory.input(shape);
  tensor<int, 1> lengths({shape[0]});
  for (int& length : lengths) length = random.between(0, shape[1]);
  const int sample = random.between(0, shape[0] - 1);
  tensor<float, 3> only = slice(x, 0, sample, sample + 1);
  const tensor<int, 1> its_length({1}, {lengths(sample)});

  const options mode = random.mode();
  INFO(describe(mode));
  const auto together = eval(mode, pipeline(x, lengths));
  const auto alone =
      eval({.instruction_set = mode.instruction_set}, pipeline(view(only), its_length));
  check_close(values_of(eval(slice(together, 0, sample, sample + 1))), values_of(alone), 0);
}

shape3 random_batch(dice& random, index_t features) {
  return {random.between(2, 9), random.among({1, 2, 5, 7, 40, 300}), features};
}

TEST_CASE("a row's product is the same alone and among nine rows", "[core]") {
  const auto rows = random_tensor<float>({9, 300}, 1);
  const auto w = random_tensor<float>({300, GENERATE(17, 1, 64)}, 2);
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    const auto together = eval(mode, gemm2(rows, w));
    for (int row = 0; row < 9; ++row) {
      check_close(values_of(eval(mode, gemm2(slice(rows, 0, row, row + 1), w))),
                  values_of(eval(slice(together, 0, row, row + 1))), 0);
    }
  }
}

TEST_CASE("the main pipeline gives a sample the same bits in any batch", "[core]") {
  for_each_seed(40, [](dice& random) {
    const int groups = random.between(1, 4);
    const int channels = groups * random.between(1, 40);
    const int features = random.among({1, 7, 64, 600});
    const auto w = random_tensor<float>({features, channels}, 1);
    const auto transposed = random_tensor<float>({channels, features}, 2);
    const group_norm_params norm{groups, 1e-5, -1, random.between(1, 2)};
    check_one_sample(
        random, random_batch(random, features), [&](const auto& x, const auto& lengths) {
          return (gemm2(x, w) + gemm2(x, constant(transposed), {.transpose_b = true})) |
                 group_norm(2, 1, norm) | sequence_mask(lengths, {.axis = 1});
        });
  });
}

TEST_CASE("a group's bits owe nothing to its layout, or to a neighbour that is summed again",
          "[core]") {
  const int width = GENERATE(2, 4, 8, 11, 32, 300);
  auto x = random_tensor<float>({21, width}, 1);
  tensor<float, 2> spaced({21, width + 1});
  eval(into(slice(spaced, 1, 0, width), x));
  for (const int row : {0, 2, 20}) x(row, 0) = 1e30F;
  for (const options& mode : every_mode()) {
    const auto row_1 = [&](const auto& rows) {
      return values_of(eval(slice(eval(mode, layer_norm(rows, 1, 0)), 0, 1, 2)));
    };
    CHECK(row_1(x) == row_1(slice(spaced, 1, 0, width)));
  }
}

TEST_CASE("statistics give a sample the same bits in any batch", "[core]") {
  for_each_seed(100, [](dice& random) {
    const int axis = random.between(1, 2);
    const shape3 shape = random_batch(random, random.among({1, 3, 8, 33, 70}));
    check_one_sample(random, shape, [&](const auto& x, const auto& lengths) {
      return softmax(ragged(x, lengths, 1), {axis}) + layer_norm(x, 1, 0, {.axis = axis}) +
             variance(ragged(x, lengths, 1), axes(axis), keepdims);
    });
  });
}

}  // namespace
}  // namespace weft::test
