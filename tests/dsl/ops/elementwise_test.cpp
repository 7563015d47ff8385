// Elementwise ops as users spell them: values, types, broadcasting, tails and strides.
// The error bounds of the maths functions are tested in backend/math_test.cpp.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

template <class T>
using vector_of = tensor<T, 1>;

template <class E, class T>
constexpr bool gives = std::same_as<element_of<E>, T>;

/// Checks `op(x)` on `inputs`, repeated until they fill several vectors and a tail.
template <class T, class Op>
void check_op(const Op& op, const numbers& inputs, const numbers& expected, double tolerance = 0) {
  for (const index_t times : {1, 17, 67}) {
    CAPTURE(inputs, times);
    const auto x = tensor_of<T, 1>({std::ssize(inputs) * times}, repeated(inputs, times));
    check_values(op(x), repeated(expected, times), tolerance);
  }
}

template <class Op, class Formula>
void check_function(const Op& op, const Formula& formula) {
  const numbers inputs{-2.5, -0.25, 0.125, 1, 7};
  numbers expected;
  for (const double x : inputs) expected.push_back(formula(x));
  check_op<float>(op, inputs, expected, 1e-6);
}

TEST_CASE("numbers follow tensors, half reads as float, and bool and int32 widen") {
  const vector_of<float16> half({1}, {float16(1.5f)});
  const vector_of<bool> yes({1}, {true});
  const vector_of<int> small({1}, {2000000000});
  const vector_of<std::int64_t> large({1}, {2000000000});
  const vector_of<double> real({1}, {0.1});
  static_assert(gives<decltype(half * 0.5), float> && gives<decltype(real * 2.0f), double>);
  static_assert(gives<decltype(yes + small), int> && gives<decltype(yes * real), double>);
  static_assert(gives<decltype(small + large), std::int64_t> && gives<decltype(real < 1), bool>);
  check_values(half * 0.1, {0.15}, 1e-7);
  check_values(yes * real, {0.1}, 0);
  check_values(yes + yes, {2}, 0);
  check_values(small + large, {4e9}, 0);
  check_values(small + small, {4e9 - 0x1p32}, 0);
  CHECK_ERROR(small + 5000000000, "add", "5000000000", "does not fit");
}

TEMPLATE_TEST_CASE("arithmetic is right in every type", "", float, double, int, std::int64_t) {
  check_op<TestType>([](const auto& x) { return (3 - x) * -x + abs(x); }, {-4, 0, 5}, {32, 0, 15});
  check_op<TestType>(
      [](const auto& x) { return clamp(x, -1, 2) + minimum(x, 1) * 10 + maximum(x, -2) * relu(x); },
      {-4, 0, 5}, {-41, 0, 37});
  // Each comparison sets a bit of its own.
  check_op<TestType>(
      [](const auto& x) {
        return (x < 1) + (x <= 1) * 2 + (x == 1) * 4 + (x != 1) * 8 + (x >= 1) * 16 + (x > 1) * 32;
      },
      {0, 1, 2}, {11, 22, 56});
}

TEST_CASE("logic and predicates give truth values, and where selects without leaking") {
  check_op<float>([](const auto& x) { return (x > 0 && x < 2) || !(x > -2); }, {-3, -1, 1, 3},
                  {1, 0, 1, 0});
  check_op<float>([](const auto& x) { return isnan(x) + isinf(x) * 2 + isfinite(x) * 4; },
                  {not_a_number, -infinity, 3e38}, {1, 2, 4});
  check_op<double>([](const auto& x) { return where(x > 0, 1 / x, 7); }, {0, 4, not_a_number},
                   {7, 0.25, 7});
}

TEST_CASE("an expression of a mask and numbers follows the tensor beside it") {
  const tensor<bool, 1> keep({2}, {true, false});
  const tensor<float, 1> x({2}, {1, 2});
  const auto y = x + where(keep, 0.0, -8.0);
  STATIC_REQUIRE(std::same_as<decltype(y)::value_type, float>);
  check_values(y, {1, -6});
}

TEST_CASE("each maths function is the one that its name says") {
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  check_function(sqrt(), [](double x) { return std::sqrt(x); });
  check_function(rsqrt(), [](double x) { return 1 / std::sqrt(x); });
  check_function(exp(), [](double x) { return std::exp(x); });
  check_function(log(), [](double x) { return std::log(x); });
  check_function(pow(3), [](double x) { return x * x * x; });
  check_function(tanh(), [](double x) { return std::tanh(x); });
  check_function(erf(), [](double x) { return std::erf(x); });
  check_function(sigmoid(), logistic);
  check_function(softplus(), [](double x) { return std::log1p(std::exp(x)); });
  check_function(silu(), [&](double x) { return x * logistic(x); });
  check_function(gelu(), [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
  check_function(gelu_tanh(), [](double x) {
    return x * (1 + std::tanh(std::sqrt(2 / std::acos(-1)) * (x + 0.044715 * x * x * x))) / 2;
  });
}

TEST_CASE("activations keep NaN") {
  check_op<float>(exp(), {not_a_number}, {not_a_number});
  check_op<float>(relu(), {not_a_number}, {not_a_number});
  check_op<float>(maximum(0), {not_a_number}, {not_a_number});
  check_op<float>(maximum(not_a_number), {0}, {not_a_number});
  check_op<float>(clamp(0, 1), {not_a_number}, {not_a_number});
}

TEST_CASE("activations are right at the extremes") {
  check_op<float>(exp(), {200}, {infinity});
  check_op<float>(sigmoid(), {-200}, {0});
  check_op<float>(gelu(), {infinity}, {infinity});
  check_op<float>(log(), {0, -1}, {-infinity, not_a_number});
}

TEST_CASE("casts round to nearest even, or truncate and saturate") {
  check_op<float>(cast<int>(), {-1.9, 2.9, 1e20, not_a_number}, {-1, 2, 0x1p31 - 1, 0});
  check_op<double>(cast<float>(), {0x1p24 + 1, 1e300}, {0x1p24, infinity});
  check_op<float>(cast<bool>(), {0, 0.5, not_a_number}, {0, 1, 1});
  check_op<float>(cast<float16>(), {2049, 2051, 7e4}, {2048, 2052, infinity});
  check_op<float>(cast<bfloat16>() | add(0.5), {257, 259}, {256.5, 260.5});
}

TEST_CASE("only a cast or the destination rounds to half") {
  const auto x = tensor_of<float16, 1>({19}, repeated({2048}, 19));
  check_values(x + 1, repeated({2049}, 19), 0);
  for (const options& mode : every_mode()) {
    vector_of<float16> out({19});
    eval(mode, into(out, x + 1 + 1));
    check_close(values_of(out), repeated({2050}, 19), 0);
  }
}

TEST_CASE("operands broadcast as in NumPy") {
  for (const index_t n : {0, 1, 3, 17, 131}) {
    for_each_index(shape_t<4>{2, 2, 2, 2}, [&](const shape_t<4>& wide) {
      CAPTURE(n, wide);
      const auto a = random_tensor<float>({2, wide[0] ? 3 : 1, wide[1] ? n : 1}, 1);
      const auto b = random_tensor<float>({wide[2] ? 3 : 1, wide[3] ? n : 1}, 2);
      const shape_t<3> shape{2, wide[0] || wide[2] ? 3 : 1, wide[1] || wide[3] ? n : 1};
      CHECK((a - b).shape() == shape);
      check_values(a - b, tabulate(shape, [&](auto i) { return at(a, i) - at(b, i); }));
    });
  }
  CHECK_ERROR(vector_of<float>({2}) - vector_of<float>({3}), "subtract", "[2] and [3]");
}

TEST_CASE("loops follow any strides, and write nothing but their destination") {
  const auto memory = tensor_of<float, 1>({2000}, counting(2000));
  for (const index_t n : awkward_lengths) {
    for_each_index(shape_t<2>{5, 3}, [&](const shape_t<2>& choice) {
      const index_t from = choice[0] - 2;
      const index_t to = choice[1] == 0 ? -1 : choice[1];
      CAPTURE(n, from, to);
      const auto x = view(memory.data() + 1001, {2, n}, {7, from});
      tensor<float, 1> expected({900});
      for_each_index(x.shape(),
                     [&](auto i) { expected(141 + 300 * i[0] + to * i[1]) = 2 * x(i[0], i[1]); });
      for (const options& mode : every_mode()) {
        tensor<float, 1> out({900});
        eval(mode, into(view(out.data() + 141, {2, n}, {300, to}), x * 2));
        check_close(values_of(out), values_of(expected), 0);
      }
    });
  }
}

}  // namespace
}  // namespace weft::test
