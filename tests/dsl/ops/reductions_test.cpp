// Reductions over axes, softmax, and the totals of many arrays.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"

namespace weft::test {
namespace {

constexpr std::array<shape_t<3>, 5> shapes{
    {{1, 1, 1}, {3, 5, 7}, {2, 17, 131}, {2, 1, 8209}, {8209, 1, 3}}};

template <class T, class... Options>
void check_reductions(const tensor<T, 3>& x, const std::vector<pool>& pools, Options... over) {
  // Rounding in a sum grows with the root of its thousands of terms.
  check_values(x | sum(over...), each_of(pools, &pool::sum), 10 * tolerance_of<T>);
  check_values(mean(x, over...), each_of(pools, &pool::mean), tolerance_of<T>);
  check_values(variance(x, over...), each_of(pools, &pool::variance), tolerance_of<T>);
  check_values(max(x, over...), each_of(pools, &pool::max), 0);
  check_values(min(x, over...), each_of(pools, &pool::min), 0);
}

TEMPLATE_TEST_CASE("reductions and softmax pool any axes", "", float, double) {
  for (const shape_t<3>& shape : shapes) {
    const auto x = random_of<TestType>(shape, 1);
    CAPTURE(shape);
    check_reductions(x, pools_of(x, 1, [](auto) { return 0; }));
    for (const int axis : {0, 1, -1}) {
      CAPTURE(axis);
      const std::size_t own = from_front<3>(axis);
      const std::size_t outer = own == 0 ? 1 : 0;
      const std::size_t inner = own == 2 ? 1 : 2;
      const auto line = [&](auto i) { return i[outer] * shape[inner] + i[inner]; };
      const index_t lines = shape[outer] * shape[inner];
      check_reductions(x, pools_of(x, lines, line), axes(axis));
      check_reductions(x, pools_of(x, shape[own], [&](auto i) { return i[own]; }),
                       axes(inner, outer), keepdims);
      check_values(x | softmax({axis}), plain_softmax(x, lines, line, false),
                   tolerance_of<TestType>);
      check_values(log_softmax(x, {axis}), plain_softmax(x, lines, line, true),
                   tolerance_of<TestType>);
    }
  }
}

TEST_CASE("reduced axes go unless they are kept, and must exist") {
  const tensor<float, 3> x({2, 3, 4});
  CHECK(sum(x, axes(0, -1)).shape() == shape_t<1>{3});
  CHECK(sum(x, axes(1), keepdims).shape() == shape_t<3>{2, 1, 4});
  CHECK_ERROR(sum(x, axes(3)), "sum", "axis 3");
  CHECK_ERROR(mean(x, axes(2, -1)), "mean", "twice");
  CHECK_ERROR(softmax(x, {.axis = -4}), "softmax", "axis -4");
}

TEST_CASE("an empty group gives 0 or the identity") {
  check_reductions(tensor<float, 3>({2, 0, 3}), std::vector<pool>(6), axes(1));
  check_reductions(tensor<float, 3>({2, 0, 3}), {}, axes(2));
  check_values(any(tensor<bool, 1>({0})), {0}, 0);
  check_values(all(tensor<bool, 1>({0})), {1}, 0);
}

TEST_CASE("integers and truth values sum in 64 bits") {
  for (const index_t n : awkward_lengths) {
    const auto x = tensor_of<int, 2>({n, 2}, repeated({2e9, -7}, n));
    const auto count = static_cast<double>(n);
    static_assert(std::same_as<element_of<decltype(sum(x))>, std::int64_t>);
    check_values(sum(x, axes(0)), {2e9 * count, -7 * count}, 0);
    check_values(max(x, axes(0)), {2e9, -7}, 0);
    check_values(min(x), {-7}, 0);
    auto flags = tensor_of<bool, 2>({n, 3}, repeated({1, 0, 0}, n));
    flags(n - 1, 2) = true;
    check_values(sum(flags), {count + 1}, 0);
    check_values(any(flags, axes(0)), {1, 0, 1}, 0);
    check_values(all(flags, axes(0)), {1, 0, n == 1 ? 1.0 : 0.0}, 0);
  }
}

TEST_CASE("one NaN makes every statistic NaN") {
  for (const index_t n : awkward_lengths) {
    for (const index_t position : {index_t{0}, n - 1}) {
      auto x = random_tensor<float>({1, 1, n}, 1);
      x(0, 0, position) = not_a_number;
      for (const auto& results : {values_of(eval(sum(x))), values_of(eval(variance(x))),
                                  values_of(eval(max(x))), values_of(eval(min(x)))}) {
        check_close(results, {not_a_number}, 0);
      }
    }
  }
}

TEST_CASE("long sums do not drift") {
  const index_t n = index_t{1} << 20;
  tensor<float, 1> memory({3 * n});
  std::ranges::fill(memory, 100.1f);
  check_values(mean(view(memory.data(), {n, 3}), axes(0)), repeated({100.1}, 3), 1e-6);
  check_values(mean(view(memory.data(), {3, n}), axes(1)), repeated({100.1}, 3), 1e-6);
}

TEST_CASE("softmax does not overflow") {
  const tensor<float, 3> x({1, 1, 3}, {1000, -infinity, 1000});
  check_values(softmax(x), {0.5, 0, 0.5});
  check_values(log_softmax(x), {-std::log(2), -infinity, -std::log(2)});
}

TEMPLATE_TEST_CASE("all_finite finds a bad value anywhere", "", float, double, float16, bfloat16) {
  for (const index_t n : {1, 7, 16, 17, 131, 20001}) {
    auto x = random_tensor<TestType>({n}, 1, -6e4, 6e4);
    check_values(x | all_finite(), {1}, 0);
    for (const index_t position : {index_t{0}, n / 2, n - 1}) {
      for (const float bad : {not_a_number, infinity, -infinity}) {
        CAPTURE(n, position, bad);
        x(position) = static_cast<TestType>(bad);
        check_values(all_finite(x), {0}, 0);
        x(position) = TestType{};
      }
    }
  }
}

struct gradients {
  tensor<float, 2> weight;
  std::tuple<tensor<double, 1>, tensor<int, 1>> others;
};

TEST_CASE("multi_all_finite takes any number of arrays, of any types, nested freely") {
  check_values(multi_all_finite(), {1}, 0);
  std::vector<tensor<float, 1>> many;
  check_values(multi_all_finite(many, {.num_arrays = 0}), {1}, 0);
  for (index_t size = 0; size < 300; ++size) many.push_back(random_tensor<float>({size}, 1));
  check_values(multi_all_finite(many, {.num_arrays = 300}), {1}, 0);
  many.back()(298) = infinity;
  check_values(multi_all_finite(many, {}), {0}, 0);
  CHECK_ERROR(multi_all_finite(many, {.num_arrays = 2}), "num_arrays is 2", "300 arrays");

  const gradients one{tensor<float, 2>({2, 3}), {{{1}, {1e300}}, {{1}, {-1}}}};
  std::vector<gradients> layers(2, one);
  check_values(multi_all_finite(layers, {.num_arrays = 6}), {1}, 0);
  std::get<0>(layers[1].others)(0) = not_a_number;
  check_values(multi_all_finite(layers, {.num_arrays = 6}), {0}, 0);
}

TEST_CASE("multi_all_finite checks the values of a lazy operand") {
  const tensor<float, 1> x({2}, {1, 1e30f});
  check_values(multi_all_finite(x, x * 2), {1}, 0);
  CHECK_ERROR(multi_all_finite(x, x, multi_all_finite_params{.num_arrays = 3}), "2 arrays");
  check_values(multi_all_finite(x, x * 1e30), {0}, 0);
}

TEMPLATE_TEST_CASE("without init_output the flag accumulates", "", bool, float) {
  const tensor<float, 1> good({2}, {1, 2});
  const tensor<float, 1> bad({2}, {1, infinity});
  for (const options& mode : every_mode()) {
    tensor<TestType, 1> flag({1});
    const auto after = [&](const tensor<float, 1>& x, bool init_output) {
      eval(mode, into(flag, multi_all_finite(x, {.init_output = init_output})));
      return static_cast<double>(flag(0));
    };
    const numbers flags{after(good, true),  after(good, false), after(bad, false),
                        after(good, false), after(good, true),  after(bad, true)};
    CHECK(flags == numbers{1, 1, 0, 0, 1, 0});
    CHECK_ERROR(eval(mode, multi_all_finite(good, {.init_output = false})), "init_output");
  }
  tensor<TestType, 1> two({2});
  CHECK_ERROR(into(two, all_finite(good)), "into", "[2]", "one element");
}

TEST_CASE("global_norm is the root of all the squares") {
  const auto a = random_tensor<float>({131, 67}, 1);
  const auto b = random_tensor<double>({17}, 2);
  const auto square = [](double x) { return x * x; };
  const double squares = pool{values_of(a)}.sum_of(square) + pool{values_of(b)}.sum_of(square);
  check_values(global_norm(std::tuple(a, b)), {std::sqrt(squares)}, 1e-12);
  check_values(global_norm(std::vector<tensor<float, 1>>{}), {0}, 0);
}

TEST_CASE("clipping by the global norm does not overflow") {
  for (const index_t n : awkward_lengths) {
    const auto a = tensor_of<float, 1>({n}, repeated({3e20}, n));
    const auto b = tensor_of<float, 1>({n}, repeated({4e20}, n));
    const auto factor = cast<float>(std::sqrt(static_cast<double>(n)) / global_norm(a, b));
    check_values(a * factor, repeated({0.6}, n));
    check_values(b * factor, repeated({0.8}, n));
  }
}

TEST_CASE("a step that the finite flag skips leaves weights and moments unchanged") {
  for (const index_t n : awkward_lengths) {
    for (const options& mode : every_mode()) {
      auto gradient = tensor_of<float, 1>({n + 1}, repeated({1}, n + 1));
      tensor<float, 1> weight({n + 1});
      tensor<float, 1> moment({n + 1});
      tensor<bool, 0> ok;
      const auto finite = all_finite(gradient);
      const auto next = where(finite, moment + gradient, moment);
      for (const float last : {1.0f, infinity}) {
        gradient(n) = last;
        eval(mode, into(ok, finite), into(moment, next),
             into(weight, where(finite, weight - next, weight)));
        CHECK(ok() == (last == 1));
        check_close(values_of(moment), repeated({1}, n + 1), 0);
        check_close(values_of(weight), repeated({-1}, n + 1), 0);
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
