// Where a tree is cut into loops, and what a loop computes only once.
#include "support/testing.hpp"

#include "dsl/compile/stages.hpp"

#include <weft/reference.hpp>

namespace weft::test {
namespace {

void check_tree(const auto& tree) { check_values(tree, values_of(reference(tree))); }

/// An op that counts the elements that it is given.
struct counter {
  auto operator()(const auto& x) {
    return scalar_function([this](float each) { return ++calls, each; })(x);
  }

  index_t calls_for(const auto& tree) {
    calls = 0;
    eval(tree);
    return calls;
  }

  std::atomic<index_t> calls = 0;
};

TEST_CASE("elementwise work joins its user, however early its operands were ready", "[core]") {
  const auto x = random_tensor<float>({9, 20}, 1);
  const auto w = random_tensor<float>({20, 20}, 2, -0.2, 0.2);
  const auto h = gemm2(x, w);
  const auto y = gemm2(h, w) * (1 - tanh(h) * tanh(h));
  check_tree(y);
  CHECK(stage_names(explain(y)) == names{"gemm2", "gemm2", "multiply"});
}

TEST_CASE("what an earlier stage has needed is read and not computed again", "[core]") {
  const auto x = random_tensor<float>({9, 20}, 1);
  const auto w = random_tensor<float>({20, 20}, 2, -0.2, 0.2);
  const auto h = gelu(gemm2(x, w));
  const auto y = h + gemm2(h, w);
  check_tree(y);
  const explanation report = explain(y);
  CHECK(stage_names(report) == names{"gemm2", "gelu", "gemm2", "add"});
  CHECK(report.flops - report.gemm_flops == 2 * y.size());

  const auto powers = exp(x);
  CHECK(stage_names(explain(powers / sum(powers, axes(1), keepdims))) ==
        names{"exp", "sum", "divide"});
}

TEST_CASE("equal costly subtrees are computed once, and unequal ones are not confused", "[core]") {
  const auto a = random_tensor<float>({128}, 1);
  const auto b = random_tensor<float>({128}, 2);
  const auto logistic = [](const auto& x, const auto& y, float k) {
    return exp(x * 2) / (exp(y * k) + 1);
  };
  CHECK(explain(logistic(a, a, 2)).flops == 4 * a.size());
  CHECK(explain(logistic(a, b, 2)).flops == 6 * a.size());
  check_tree(logistic(a, a, 2));
  check_tree(logistic(a, b, 2));
  check_tree(logistic(a, a, 3));

  counter counted;
  const auto once = counted(a);
  CHECK(counted.calls_for(once * once + once) == a.size());
}

TEST_CASE("costly work is not repeated along the axes that it is broadcast over", "[core]") {
  const auto x = random_tensor<float>({50, 64}, 1);
  const auto vector = random_tensor<float>({64}, 2);
  const auto row = random_tensor<float>({1, 64}, 3);
  const auto column = random_tensor<float>({50, 1}, 4);
  counter counted;
  CHECK(counted.calls_for(x * counted(vector)) == 64);
  CHECK(counted.calls_for(x * counted(row)) == 64);
  CHECK(counted.calls_for(x * counted(x)) == x.size());
  CHECK(explain(x * exp(column)).flops == x.size() + 50);
  CHECK(stage_names(explain(x * exp(x))).size() == 1);
  STATIC_REQUIRE(stage_count<decltype(x * exp(vector))> == 1);
  check_tree(exp(x) * exp(column) + tanh(row) / exp(vector));
}

TEST_CASE("the loops that a shape chooses leave a sample's bits alone", "[core]") {
  const auto x = random_tensor<double>({8, 100}, 1);
  const auto row = random_tensor<double>({1, 100}, 2);
  const auto check_first_sample = [&](const auto& pipeline) {
    CHECK(values_of(eval(slice(eval(pipeline(x)), 0, 0, 1))) ==
          values_of(eval(pipeline(slice(x, 0, 0, 1)))));
  };
  check_first_sample([&](const auto& batch) { return batch + gelu_tanh(row); });
  check_first_sample([&](const auto& batch) { return sum(batch * 3 + 1, axes(1)); });
}

}  // namespace
}  // namespace weft::test
