// Results that are evaluated together come from one loop, and from separate ones where their shapes
// or operands forbid it. The values are the same either way.
#include "support/testing.hpp"

#include "dsl/compile/stages.hpp"

#include <weft/reference.hpp>

namespace weft::test {
namespace {

/// Evaluates the trees together in every mode, and checks each against the reference.
void check_together(const auto&... trees) {
  const std::array expected{values_of(reference(trees))...};
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    auto next = expected.begin();
    std::apply(
        [&](const auto&... results) { (check_close(values_of(results), *next++, 1e-5), ...); },
        eval(mode, trees...));
  }
}

TEST_CASE("Adam's updates are one loop that computes each moment once", "[core]") {
  const index_t count = GENERATE(1, 7, 64, 1501, 70'003);
  const auto g = random_tensor<float>({count}, 1);
  const auto old_m = random_tensor<float>({count}, 2);
  const auto old_v = random_tensor<float>({count}, 3, 0.5, 1);
  const auto old_w = random_tensor<float>({count}, 4);
  const auto step = [&](const auto& m, const auto& v, const auto& w) {
    const auto new_m = 0.9 * m + 0.1 * g;
    const auto new_v = 0.99 * v + 0.01 * (g * g);
    return std::tuple(new_m, new_v, w - 0.5 * new_m / sqrt(new_v));
  };
  const auto [exact_m, exact_v, exact_w] = step(old_m, old_v, old_w);
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    auto m = old_m, v = old_v, w = old_w;
    tensor<float16, 1> half({count});
    const auto [new_m, new_v, new_w] = step(m, v, w);
    const plan all =
        prepare(mode, into(m, new_m), into(v, new_v), into(w, new_w), into(half, new_w));
    all.run();
    check_close(values_of(m), values_of(reference(exact_m)), 1e-6);
    check_close(values_of(v), values_of(reference(exact_v)), 1e-6);
    check_close(values_of(w), values_of(reference(exact_w)), 1e-6);
    check_close(values_of(half), values_of(reference(cast<float16>(w))), 0);
    CHECK(stage_names(explain(all)) == names{"add, add, subtract, subtract"});
    CHECK(explain(all).flops == count * (2 + 3 + 4));
    CHECK(explain(all).buffers.empty());
  }
}

TEST_CASE("sums are taken in the loop of their operands", "[core]") {
  const index_t count = GENERATE(0, 1, 5, 16, 17, 1500, 70'003);
  const auto a = random_tensor<float>({count}, 1);
  const auto b = random_tensor<float>({count}, 2);
  const auto squares = sum((a - b) * (a - b));
  check_together(squares, sum(abs(a - b)));
  if (count == 1500) {
    CHECK(stage_names(explain(squares)) == names{"sum"});
    CHECK(stage_names(explain(squares, sum(abs(a - b)))) == names{"sum, sum"});
  }
}

TEST_CASE("sums that look alike but read other arrays stay apart", "[core]") {
  const auto a = random_tensor<double>({1003}, 1);
  const auto b = random_tensor<double>({1003}, 2);
  const auto cosine = sum(a * b) / sqrt(sum(a * a) * sum(b * b));
  check_values(cosine, values_of(reference(cosine)), 1e-13);
  CHECK(stage_names(explain(cosine)) == names{"sum, sum, sum", "divide"});
}

TEST_CASE("a loop stores some results and takes statistics of others", "[core]") {
  auto x = random_tensor<float>({3, GENERATE(as<index_t>{}, 4, 515, 9001)}, 1);
  const auto y = x * 3 - 1;
  check_together(y, max(y, axes(1)), mean(y, axes(1), keepdims), any(y > 1.99, axes(1)));
  check_together(y, all_finite(y), global_norm(y), sum(cast<int>(y * 100)));
  x(2, 3) = NAN;
  check_together(y, all_finite(y), min(y));
}

TEST_CASE("results of other shapes, or on other arrays, keep their own loops", "[core]") {
  const auto a = random_tensor<float>({40}, 1);
  const auto b = random_tensor<float>({40}, 2);
  const auto c = random_tensor<float>({41}, 3);
  check_together(a + 1, c * 2);
  CHECK(stage_names(explain(a + 1, c * 2)).size() == 2);
  CHECK(stage_names(explain(a + 1, b * 2)).size() == 2);
  CHECK(stage_names(explain(a + 1, a * 2)).size() == 1);

  // The second result has the pattern of the first in it, but not its operands.
  check_together(exp(a), exp(b) + a);
  check_together(a * 2, a * 3 + 1);
}

TEST_CASE("an unrelated result does not part the others", "[core]") {
  const auto a = random_tensor<float>({4, 10}, 1);
  const auto b = random_tensor<float>({4, 10}, 2);
  const auto vector = random_tensor<float>({10}, 3);
  CHECK(stage_names(explain(vector * 2, a + 1, a - 1, b * 3)).size() == 2);
  check_together(vector * 2, a + 1, a - 1, b * 3);
}

TEST_CASE("a statistic may be of a single number", "[core]") {
  const tensor<float, 1> x({2}, {1, 2});
  CHECK(eval(all_finite(sum(x) * 2))());
  check_together(sum(sum(x) * 2), max(sum(x) * 2));
}

TEST_CASE("a result may need another through a statistic", "[core]") {
  const auto x = random_tensor<float>({2000}, 1);
  const auto y = x * x;
  check_together(y, y - mean(y));
  check_together(mean(y), y - mean(y));
}

TEST_CASE("a traced function may return a tuple", "[core]") {
  std::atomic<index_t> calls = 0;
  const auto counted = scalar_function([&](float x) { return ++calls, x; });
  const auto butterfly = traced([](auto a, auto b) { return std::tuple{a + b, a - b, a}; });
  const auto x = random_tensor<float>({4, 64}, 1);
  const auto y = random_tensor<float16>({64}, 2);

  const auto [s, d, same] = butterfly(counted(x), y);
  const auto [sums, differences, copy] = eval(s, d, same);
  CHECK(calls == x.size());
  CHECK(stage_names(explain(s, d, same)).size() == 1);
  check_close(values_of(sums), values_of(reference(x + y)), 1e-7);
  check_close(values_of(differences), values_of(reference(x - y)), 1e-7);
  check_close(values_of(copy), values_of(x), 0);

  const auto [wide_sum, wide_difference, widened] = eval(butterfly(y, y));
  check_close(values_of(widened), values_of(y), 0);
  check_values(d, values_of(differences), 0);
}

}  // namespace
}  // namespace weft::test
