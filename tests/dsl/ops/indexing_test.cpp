// Padding, joining, and ops that go where indices say.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/random_memory.hpp"

namespace weft::test {
namespace {

using matrix = tensor<float, 2>;

TEST_CASE("pad is NumPy's in each mode, also past the length of the axis") {
  const tensor<int, 1> x({3}, {1, 2, 3});
  check_values(x | pad(0, 1, 2, {.value = 7}), {7, 1, 2, 3, 7, 7});
  check_values(pad(x, 0, 5, 4, {.mode = pad_mode::reflect}), {2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3});
  for_each_seed(40, [](dice& random) {
    const auto y = random_tensor<float>({random.between(1, 5), random.between(1, 40)}, 1);
    const pad_params p{-1, static_cast<pad_mode>(random.between(0, 2))};
    check_reference(
        pad(y * 2, random.between(-2, 1), random.between(0, 11), random.between(0, 11), p));
  });
  CHECK_ERROR(pad(x, 0, -1, 0), "pad", "negative");
  CHECK_ERROR(pad(matrix({0, 2}), 0, 1, 0, {.mode = pad_mode::edge}), "only a constant");
}

TEST_CASE("concat and stack take any number of operands, or a range") {
  const matrix a({1, 2}, {1, 2}), b({1, 2}, {3, 4}), c({1, 2}, {5, 6});
  const std::vector all{a, b, c};
  check_values(concat(a, b, c), {1, 2, 3, 4, 5, 6});
  check_values(stack(a, b, c, {.axis = -1}), {1, 3, 5, 2, 4, 6});
  check_reference(stack(all, -1));
  check_reference(concat(all, {.axis = 1}));
  CHECK(concat(a, b, c, 1).shape() == shape_t<2>{1, 6});
  CHECK((a | stack(b)).shape() == shape_t<3>{2, 1, 2});
  CHECK(explain(concat(a, b, c)).passes.at(0).stages.size() == 1);
  CHECK_ERROR(stack(a, matrix({2, 2})), "stack", "[1, 2] and [2, 2]");
  CHECK_ERROR(concat(std::vector<matrix>{}), "concat", "empty");
}

TEST_CASE("a product sums over a concat of computed values in pieces") {
  const auto a = random_tensor<float>({30, 2100}, 1), w = random_tensor<float>({4200, 20}, 2);
  check_reference(gemm2(concat(a * 2, a * 3, 1), w), 1e-3);
}

TEST_CASE("take_along_axis and scatter_add match their definitions") {
  for_each_seed(40, [](dice& random) {
    const auto side = [&] { return random.among({1, 3, 20, 70}); };
    const auto x = random_tensor<float>({side(), side()}, 1);
    const int axis = random.between(0, 1), count = side();
    const auto bound = static_cast<double>(x.shape().begin()[axis]);
    const index_t across = random.between(0, 2) == 0 ? 1 : x.shape().begin()[1 - axis];
    const auto choices =
        random_tensor<int>({axis == 0 ? count : across, axis == 0 ? across : count}, 2, 0, bound);
    check_reference(take_along_axis(x * 2, choices, {axis}));

    const auto rows = random_tensor<std::int64_t>({count}, 3, 0, bound);
    const matrix updates = gather(x, rows, {axis});
    check_reference(scatter_add(x * 2, rows, updates, {axis}));
    matrix table = x;
    eval(random.mode(), into(table, scatter_add(table, rows, updates, {axis})));
    check_close(values_of(table), values_of(reference(scatter_add(x, rows, updates, {axis}))),
                1e-5);
  });
}

TEST_CASE("scatter_add counts, and a bad index leaves the table as it was") {
  tensor<int, 1> counts({3}), seen({4}, {2, 0, 2, 2});
  counts = scatter_add(counts, seen, 1);
  seen(3) = -1;
  CHECK_ERROR(counts = scatter_add(counts, seen, 1), "scatter_add", "index -1");
  CHECK(values_of(counts) == std::vector<double>{1, 0, 3});
  CHECK_ERROR(scatter_add(counts, seen, counts), "[3]", "[4]");
}

TEST_CASE("habits from NumPy work") {
  matrix x({2, 3}, {1, 2, 3, 4, 5, 6});
  check_values(sum(x, 1), {6, 15});
  CHECK((x | mean(-1, keepdims)).shape() == shape_t<2>{2, 1});
  CHECK(softmax(x, 0).parameters().axis == 0);
  CHECK((x | log_softmax(-2)).parameters().axis == -2);
  check_values(transpose(x), {1, 4, 2, 5, 3, 6});
  CHECK((x | transpose()).shape() == shape_t<2>{3, 2});
  CHECK((all_finite(x) ? 1 : 0) == 1);
  x(1, 1) = NAN;
  CHECK((all_finite(x) ? 1 : 0) == 0);
}

TEST_CASE("integers keep their values under rounding, and take the divisor's sign") {
  const tensor<int, 1> x({5}, {7, -7, 7, std::numeric_limits<int>::min(), 5}),
      y({5}, {3, 3, -3, -1, 0});
  check_values(remainder(x, y), {1, 2, -2, 0, 0});
  check_values(sign(floor(y)) * square(y), {9, 9, -9, -1, 0});
  check_reference(remainder(x, y) + sign(ceil(y)));
  check_values(sin(tensor<double, 1>({1}, {1e22})), {-0.8522008497671888}, 1e-15);
}

}  // namespace
}  // namespace weft::test
