// gemm2 against plain loops: its parameters, broadcasting, strides, blocking and errors.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

struct sizes {
  index_t m, k, n;
};

template <class T>
tensor<T, 2> random_matrix(index_t rows, index_t columns, bool transposed, unsigned seed) {
  if (transposed) std::swap(rows, columns);
  return random_tensor<T>({rows, columns}, seed);
}

template <class T>
void check_transposes(const sizes& size) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      CAPTURE(size.m, size.k, size.n, transpose_a, transpose_b);
      const gemm2_params p{transpose_a, transpose_b, transpose_a ? -0.75 : 1.0};
      const auto a = random_matrix<T>(size.m, size.k, transpose_a, 1);
      const auto b = random_matrix<T>(size.k, size.n, transpose_b, 2);
      CHECK(gemm2(a, b, p).shape() == shape_t<2>{size.m, size.n});
      check_values(gemm2(a, b, p), plain_gemm2(a, b, p), tolerance_of<T>);
    }
  }
}

TEST_CASE("gemm2 gives MXNet's worked examples", "[core]") {
  const gemm2_params p{.transpose_b = true, .alpha = 2};
  const auto ones = [](index_t rows) {
    return tensor_of<float, 2>({rows, 2}, repeated({1, 1}, rows));
  };
  check_values(gemm2(ones(2), ones(3), p), repeated({4}, 6));
  const tensor<float, 3> a({2, 1, 2}, {1, 1, 0.1f, 0.1f});
  check_values(a | gemm2(a, p), {4, 0.04});
}

TEMPLATE_TEST_CASE("gemm2 transposes and scales at awkward sizes", "[core]", float, double) {
  for (const sizes size : {sizes{1, 1, 1}, {7, 5, 1}, {5, 1, 9}, {2, 19, 3}, {13, 17, 67}}) {
    check_transposes<TestType>(size);
  }
}

TEMPLATE_TEST_CASE("gemm2 is right across its cache blocks", "", float, double) {
  for (const sizes size :
       {sizes{15, 513, 35}, {7, 1100, 9}, {203, 9, 70}, {9, 11, 1031}, {530, 520, 5}}) {
    check_transposes<TestType>(size);
  }
}

TEMPLATE_TEST_CASE("gemm2 is right with few rows", "[core]", float, double) {
  for (const index_t rows : {1, 2, 3, 4, 5}) {
    check_transposes<TestType>({rows, 7, 33});
    check_transposes<TestType>({rows, 531, 21});
  }
}

TEMPLATE_TEST_CASE("gemm2 is right with few columns", "[core]", float, double) {
  for (const index_t columns : {1, 2, 3, 4}) check_transposes<TestType>({6, 531, columns});
}

TEST_CASE("gemm2 takes its rows from any axis but the last", "[core]") {
  const auto a = random_tensor<float>({5, 3, 7}, 1);
  const auto b = random_tensor<float>({7, 3, 9}, 2);
  CHECK(gemm2(a, b, {.axis = 0}).shape() == shape_t<3>{5, 3, 9});
  check_values(gemm2(a, b, {.axis = 0}), plain_gemm2(a, b, {.axis = 0}));

  const auto c = random_tensor<float>({5, 5, 5, 5}, 3);
  const auto d = random_tensor<float>({5, 5, 5, 5}, 4);
  for (const int axis : {0, 1, 2, -2, -3, -4}) {
    for (const int transposes : {0, 1, 2, 3}) {
      CAPTURE(axis, transposes);
      const gemm2_params p{transposes % 2 == 1, transposes / 2 == 1, 2, axis};
      check_values(gemm2(c, d, p), plain_gemm2(c, d, p));
    }
  }
}

TEST_CASE("gemm2 broadcasts batch axes on either side", "[core]") {
  for_each_index(shape_t<4>{2, 2, 2, 2}, [](const shape_t<4>& wide) {
    CAPTURE(wide);
    const auto a = random_tensor<float>({1 + wide[0], 1 + 2 * wide[1], 5, 7}, 1);
    const auto b = random_tensor<float>({1 + wide[2], 1 + 2 * wide[3], 7, 9}, 2);
    check_values(gemm2(a, b), plain_gemm2(a, b));
  });
  const auto batch = random_tensor<float>({2, 3, 7, 7}, 3);
  const auto matrix = random_tensor<float>({7, 7}, 4);
  check_values(gemm2(batch, matrix), plain_gemm2(batch, matrix));
  const gemm2_params transposed{.transpose_a = true};
  check_values(gemm2(matrix, batch, transposed), plain_gemm2(matrix, batch, transposed));
}

TEST_CASE("gemm2 reads any strides", "[core]") {
  const auto memory = random_tensor<float>({2001}, 1);
  const float* middle = memory.data() + 1001;
  const std::array<shape_t<2>, 6> all{{{40, 2}, {-19, 1}, {1, -19}, {0, 1}, {1, 0}, {3, 1}}};
  for (const shape_t<2>& left : all) {
    for (const shape_t<2>& right : all) {
      CAPTURE(left, right);
      const auto a = view(middle, shape_t<2>{9, 11}, left);
      const auto b = view(middle, shape_t<2>{11, 19}, right);
      check_values(gemm2(a, b), plain_gemm2(a, b));
    }
  }
}

TEST_CASE("gemm2 reads half precision and computed operands", "[core]") {
  const auto a = random_tensor<float16>({9, 21}, 1);
  const auto b = random_tensor<bfloat16>({21, 21}, 2);
  static_assert(std::same_as<element_of<decltype(gemm2(a, b))>, float>);
  check_values(gemm2(a, b), plain_gemm2(a, b));
  check_values(gemm2(a, b, {.transpose_b = true}), plain_gemm2(a, b, {.transpose_b = true}));
  const auto first = tensor_of<double, 2>({9, 21}, plain_gemm2(a, b));
  check_values(gemm2(gemm2(a, b), b * 2), plain_gemm2(first, b, {.alpha = 2}), 1e-4);
}

TEST_CASE("a plan with a constant operand rereads the other one", "[core]") {
  for (const sizes size : {sizes{1, 600, 37}, {4, 9, 5}, {9, 600, 2}, {29, 530, 70}}) {
    for (const bool transpose_b : {false, true}) {
      const gemm2_params p{.transpose_b = transpose_b, .alpha = 0.5};
      const std::array inputs{random_tensor<float>({size.m, size.k}, 1),
                              random_tensor<float>({size.m, size.k}, 2)};
      const auto w = random_matrix<float>(size.k, size.n, transpose_b, 3);
      const std::array expected{plain_gemm2(inputs[0], w, p), plain_gemm2(inputs[1], w, p)};
      for (const options& mode : every_mode()) {
        CAPTURE(size.m, transpose_b, describe(mode));
        tensor<float, 2> x({size.m, size.k});
        tensor<float, 2> out({size.m, size.n});
        plan product = prepare(mode, into(out, gemm2(x, constant(w), p)));
        for (const std::size_t run : {0u, 1u}) {
          x = inputs[run];
          product.run();
          check_close(values_of(out), expected[run], tolerance_of<float>);
        }
      }
    }
  }
}

TEST_CASE("an empty contraction gives zeros, and an empty batch nothing", "[core]") {
  for (const index_t n : awkward_lengths) {
    for (const options& mode : every_mode()) {
      auto out = tensor_of<float, 2>({2, n}, repeated({not_a_number}, 2 * n));
      eval(mode, into(out, gemm2(tensor<float, 2>({2, 0}), tensor<float, 2>({0, n})) + 5));
      check_close(values_of(out), repeated({5}, 2 * n), 0);
    }
  }
  const auto none = gemm2(tensor<float, 3>({0, 2, 3}), tensor<float, 3>({1, 3, 2}));
  CHECK(none.shape() == shape_t<3>{0, 2, 2});
  check_values(none, {});
  check_values(gemm2(tensor<float, 2>({0, 3}), tensor<float, 2>({3, 2})), {});
  check_values(gemm2(tensor<float, 2>({2, 3}), tensor<float, 2>({3, 0})), {});
}

TEST_CASE("gemm2 refuses shapes and axes that do not fit", "[core]") {
  const tensor<float, 3> a({2, 3, 4});
  CHECK_ERROR(gemm2(a, a), "gemm2", "[2, 3, 4]", "inner extents 4 and 3");
  CHECK_ERROR(gemm2(a, tensor<float, 3>({3, 4, 5})), "gemm2", "[3, 4, 5]", "do not broadcast");
  CHECK_ERROR(gemm2(a, a, {.axis = -1}), "gemm2", "last axis");
  CHECK_ERROR(gemm2(a, a, {.axis = 2}), "gemm2", "last axis");
  CHECK_ERROR(gemm2(a, a, {.axis = -4}), "gemm2", "axis -4", "out of range");
  CHECK_ERROR(gemm2(a, tensor<float, 2>({4, 5}), {.axis = 0}), "gemm2", "equal ranks");
}

TEST_CASE("a ragged product that is summed over its batch adds each sample to one matrix") {
  auto a = random_tensor<float>({4, 9, 70}, 1);
  const auto b = random_tensor<float>({4, 9, 90}, 2);
  const tensor<int, 1> lengths({4}, {GENERATE(0, 9), 3, 3, 0});
  std::vector<double> expected(std::size_t{70} * 90);
  for (int sample = 0; sample < 4; ++sample) {
    for (int k = 0; k < lengths(sample); ++k) {
      for (int i = 0; i < 70 * 90; ++i)
        expected.begin()[i] += double{a(sample, k, i / 90)} * b(sample, k, i % 90);
    }
  }
  a(1, 3, 0) = NAN;
  const auto total = sum(gemm2(ragged(a, lengths, 1), b, {.transpose_a = true}), 0);
  check_values(total, expected);
  CHECK(explain(total).passes.back().stages.size() == 1);
}

}  // namespace
}  // namespace weft::test
