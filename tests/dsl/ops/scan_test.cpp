// Running totals, and the ops that pick the best of an axis.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/random_memory.hpp"

namespace weft::test {
namespace {

using cube = tensor<float, 3>;

/// Few distinct values, so that there are ties.
cube random_cube(dice& random) {
  const auto side = [&] { return random.among({1, 2, 5, 9, 40, 140}); };
  cube x = random_tensor<float>({random.between(1, 10), side(), side()}, 1, -2, 2);
  for (float& each : x) each = std::round(each * 8) / 16;
  return x;
}

tensor<int, 1> random_lengths(dice& random, const cube& x, int axis) {
  tensor<int, 1> lengths({x.shape()[0]});
  for (int& each : lengths) each = random.between(0, x.shape().begin()[axis] + 2);
  return lengths;
}

TEST_CASE("scans match their definitions along any axis, ragged or not") {
  for_each_seed(40, [](dice& random) {
    const cube x = random_cube(random);
    const scan_params p{random.between(-3, 2), random.between(0, 1) == 1,
                        random.between(0, 1) == 1};
    const int padded = random.between(1, 2);
    const auto lengths = random_lengths(random, x, padded);
    check_reference(cumsum(x, p));
    check_reference(cumprod(ragged(x, lengths, padded), p));
    check_reference(
        linear_scan(slice(x, random.between(0, 2), 0, 1), ragged(x, lengths, padded), p));
    check_reference(sequence_mask(cumsum(x * 2, p), lengths, {.axis = padded}));
  });
}

TEST_CASE("a long sum is carried in double, and integers in 64 bits") {
  const auto x = random_tensor<float>({2, 70'001}, 1, 0, 1);
  check_reference(cumsum(x, {.exclusive = GENERATE(false, true)}), 1e-7);
  check_reference(cumsum(ragged(x, tensor<int, 1>({2}, {69'000, 5'000}), 1)), 1e-7);
  const tensor<int, 1> large({2}, {2'000'000'000, 2'000'000'000});
  check_values(large | cumsum(0), {2e9, 4e9}, 0);
  check_values(prod(large), {4e18}, 0);
}

TEST_CASE("top_k and argmax put NaN and the lower index first") {
  for_each_seed(40, [](dice& random) {
    cube x = random_cube(random);
    x.data()[x.size() / 3] = x.data()[x.size() / 2] = NAN;
    const int axis = random.between(0, 2), along = random.between(1, 2),
              padded = random.between(1, 2);
    const auto live = ragged(x, random_lengths(random, x, padded), padded);
    const auto [values, indices] = top_k(live, random.between(0, x.shape().begin()[along]),
                                         {along, random.between(0, 1) == 1});
    check_reference(values, 0);
    check_reference(indices, 0);
    check_reference(argmax(live, axis), 0);
    check_reference(argmax(x, axis), 0);
    check_reference(argmin(x, axis), 0);
    check_reference(argmin(live, axes(axis, (axis + 2) % 3)), 0);
    check_reference(prod(live, axis));
    check_reference(logsumexp(live, axis));
  });
}

TEMPLATE_TEST_CASE("top_k orders rows of any length and layout", "", float, double, std::uint64_t) {
  const index_t length = GENERATE(3, 37, (2 << 16) + 2), rows = length > 37 ? 2 : 21;
  // Few distinct values, so that many are equal.
  tensor<TestType, 2> x =
      cast<TestType>(abs(round(random_tensor<float>({rows, length}, 1, -9, 9))));
  x(1, length - 1) = std::numeric_limits<TestType>::max();
  if constexpr (std::floating_point<TestType>) {
    slice(slice(x, 0, 0, 1), 1, 1, length) = NAN;
    x(1, 0) = -0.0F, x(1, 1) = 0;
  }
  const tensor<TestType, 2> columns = transpose(x);
  const bool largest = GENERATE(false, true);
  check_reference(top_k(x, 3, {1, largest}).indices, 0);
  check_reference(top_k(columns, 3, {0, largest}).values, 0);
  check_reference(argmin(x, 1), 0);
  check_reference(argmax(columns, 0), 0);
}

TEST_CASE("argmax holds neither a long computed operand nor its values whole") {
  const auto x = broadcast_to(1.0F, {1 << 12, 1 << 12}) + iota<float>(1 << 12);
  CHECK(explain({.threads = 1}, argmax(reshape(x, {-1}), 0)).scratch_bytes < 4 << 20);
  CHECK(explain({.threads = 1}, argmax(reshape(x, {1 << 12, -1, 2}), 2)).scratch_bytes < 4 << 20);
}

TEST_CASE("one stage gives both results of top_k") {
  const tensor<int, 1> x({5}, {4, 9, -1, 9, 7});
  const auto [values, indices] = eval(x | top_k(3));
  CHECK(values_of(values) == std::vector<double>{9, 9, 7});
  CHECK(values_of(indices) == std::vector<double>{1, 3, 4});
  const explanation report = explain(top_k(x, 3));
  REQUIRE(report.passes.size() == 1);
  CHECK(std::ranges::count(report.passes[0].stages, "top_k", &explanation::stage::name) == 1);
  CHECK_ERROR(eval(top_k(ragged(tensor<int, 2>({5, 2}), x * x, 1), 1, {.axis = 0})), "samples");
  CHECK_ERROR(top_k(x, 6), "top_k", "k is 6", "[5]");
}

TEST_CASE("empty and infinite groups give the stated results") {
  const tensor<float, 2> none({2, 0}), x({3, 2}, {-INFINITY, -INFINITY, 1, INFINITY, 1000, 1000});
  check_values(argmax(none, 1), {-1, -1});
  check_values(logsumexp(none, 1), {-HUGE_VAL, -HUGE_VAL});
  check_values(logsumexp(x, 1), {-HUGE_VAL, HUGE_VAL, 1000 + std::log(2)});
  check_values(argmax(x, 1), {0, 1, 0});
  check_values(prod(none, 1), {1, 1});
}

TEST_CASE("cross_entropy ignores labels and padded rows, and checks the rest") {
  cube logits = random_tensor<float>({2, 3, 50}, 1, -9, 9);
  tensor<int, 2> labels({2, 3}, {0, -100, 49, 7, 8, 9});
  check_reference(cross_entropy(logits, labels));
  labels(1, 2) = 50;
  CHECK_ERROR(eval(cross_entropy(logits, labels)), "cross_entropy", "index 50");
  logits(1, 2, 0) = NAN;
  check_reference(ragged(logits, tensor<int, 1>({2}, {3, 2}), 1) | cross_entropy(labels));
  const tensor<float, 2> large({2, 3}, {1000, 992, 991, -1e9F, -1e9F, -1e9F});
  check_values(cross_entropy(large, tensor<int, 1>({2})),
               {std::log1p(std::exp(-8) + std::exp(-9)), std::log(3)}, 1e-7);
  CHECK_ERROR(cross_entropy(logits, tensor<int, 2>({2, 4})), "[2, 4]", "need [2, 3]");
}

}  // namespace
}  // namespace weft::test
