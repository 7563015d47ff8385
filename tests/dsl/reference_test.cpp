// The reference evaluator, against values worked out by hand or quoted from other libraries.
#include "support/testing.hpp"

#include <weft/reference.hpp>

#include <limits>

namespace weft::test {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <expression E>
void check_reference(const E& tree, const std::vector<double>& expected) {
  check_close(values_of(reference(tree)), expected, 1e-6);
}

struct cube_op : elementwise_op<> {
  static constexpr std::string_view name = "cube";
  static double reference(double x) { return x * x * x; }
};

struct centred_op {
  [[maybe_unused]] static constexpr std::string_view name = "centred";
  static layout<float, 1> infer(const auto& x) { return {x.shape()}; }
  static auto expand(const auto& x) { return x - mean(x); }
};

struct product {
  static double start() { return 1; }
  static void accumulate(double& state, float x) { state *= x; }
  static void merge(double& state, double later) { state *= later; }
  static double finish(double state) { return state; }
};

TEST_CASE("the reference gives the worked examples of the core ops") {
  const tensor<float, 3> a({2, 1, 2}, {1, 1, 0.1F, 0.1F});
  check_reference(gemm2(a, a, {.transpose_b = true, .alpha = 2}), {4, 0.04});
  check_reference(
      slice(reshape(group_norm(reshape(iota<float>(24), {2, 3, 4}), 1, 0), {-1}), 0, 12, 15),
      {-1.5932543, -1.3035717, -1.0138891});
  const auto pair = [](float x, float y) { return tensor<float, 1>({2}, {x, y}); };
  check_reference(batch_norm(reshape(iota<float>(6) - 1, {1, 2, 1, 3}), pair(1, 1.5), pair(0, 1),
                             pair(0, 3), pair(1, 1.5)),
                  {-0.999995, 0, 0.999995, -0.2247407, 1, 2.2247407});
  check_reference(sequence_mask(reshape(iota(6), {3, 2}), pair(2, 3), {.value = 9}),
                  {0, 1, 2, 3, 9, 5});
  const auto trained = batch_norm(pair(0, 4), 1, 0, 0, 1, {0, 0, 1, true}, training);
  check_reference(trained.out, {-1, 1});
  check_reference(trained.running_variance, {8});
}

TEST_CASE("the reference leaves padding out, and checks lengths and indices") {
  const tensor<float, 2> x({1, 3}, {2, 6, not_a_number});
  const tensor<int, 1> lengths({1}, {2});
  check_reference(layer_norm(ragged(x, lengths, 1), 1, 0, {.eps = 0}), {-1, 1, 0});
  check_reference(softmax(ragged(x, lengths, 1)), {0.01798621, 0.98201379, 0});
  check_reference(gemm2(ragged(x, lengths, 1), x, {.transpose_b = true}), {40});
  CHECK_ERROR(reference(sequence_mask(x, -lengths, {.axis = 1})), "index 0", "-2");
  CHECK_ERROR(reference(gather(x, lengths)), "gather", "index 2");
}

TEST_CASE("the reference rounds in casts, and its integers wrap") {
  const tensor<float, 1> x({3}, {2049, -3e9F, not_a_number});
  check_reference(slice(cast<float16>(x), 0, 0, 1), {2048});
  CHECK(values_of(reference(cast<int>(x))) == std::vector<double>{2049, -0x1p31, 0});
  const tensor<int, 1> largest({1}, {std::numeric_limits<int>::max()});
  CHECK(reference(largest + 1)(0) == -0x1p31);
  CHECK(reference(largest * largest)(0) == 1);
}

TEST_CASE("the reference evaluates lists and every kind of user's op") {
  const tensor<float, 1> x({3}, {1, 2, 6});
  const auto square = traced([](auto a) { return a * a; });
  const auto outer = traced([=](auto a, auto b) { return square(a + 1) - b; });
  check_reference(outer(x, square(x)), {3, 5, 13});
  check_reference(scalar_function([](float a) { return 6 / a; })(x), {6, 3, 1});
  check_reference(vector_function(cube_op{})(x), {1, 8, 216});
  check_reference(make_node(centred_op{}, x), {-2, -1, 3});
  check_reference(reduce(x, product{}), {12});
  check_reference(global_norm(std::vector{x, x}, x - x), {std::sqrt(82.0)});
  check_reference(multi_all_finite(x, log(x - 1)), {0});
}

}  // namespace
}  // namespace weft::test
