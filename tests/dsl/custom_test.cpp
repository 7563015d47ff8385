#define WEFT_USER_OPS "dsl/custom_ops-inl.h"
#include "support/testing.hpp"

#include <atomic>
#include <stdexcept>

namespace {

using namespace weft;
using namespace weft::test;

template <std::size_t Rank, class Function>
std::vector<double> mapped(const tensor<float, Rank>& x, Function function) {
  std::vector<double> values = values_of(x);
  for (double& value : values) value = function(value);
  return values;
}

bool has_scalar_stage(const explanation& report) {
  return std::ranges::any_of(report.passes, [](const explanation::pass& each) {
    return std::ranges::any_of(each.stages, &explanation::stage::scalar);
  });
}

TEST_CASE("traced functions nest, capture, broadcast and take numbers") {
  const auto square = traced([](auto x) { return x * x; });
  const tensor<float, 1> offset({3}, {10, 20, 30});
  const auto f = traced([&](auto a, auto b, auto k) { return square(square(a) - b) * k + offset; });
  const tensor<float, 2> column({2, 1}, {1, 2});
  const tensor<float, 1> row({3}, {0, 1, 2});
  const auto y = f(column, row, 2);
  STATIC_REQUIRE(stage_count<decltype(y)> == 1);
  check_values(y, {12, 20, 32, 42, 38, 38});
}

TEST_CASE("a traced function is called once, and computes its argument once") {
  std::atomic<int> reads = 0;
  int traces = 0;
  const auto counted = scalar_function([&](float x) { return ++reads, x; });
  const auto cube = traced([&](auto x) { return ++traces, x * x * x; });
  const auto x = random_tensor<float>({1024}, 1);
  const auto y = x | counted | cube;
  check_close(values_of(eval(y)), mapped(x, [](double v) { return v * v * v; }), 1e-6);
  CHECK(traces == 1);
  CHECK(reads == 1024);
}

TEST_CASE("a Highway op keeps its own state, and shares the pass of a product") {
  const auto leaky = [](float slope) { return vector_function(leaky_relu_op{{}, {slope}}); };
  for (const int length : {1, 7, 16, 133}) {
    const auto x = random_tensor<float>({length}, 2);
    check_values(x | leaky(0.5F) | leaky(0.25F),
                 mapped(x, [](double v) { return v < 0 ? v / 8 : v; }));
  }

  const tensor<float, 2> a({2, 1}, {1, -2}), b({1, 2}, {3, -4});
  const auto y = gemm2(a, b) | leaky(0.5F);
  check_values(y, {3, -2, -3, 8});
  const explanation report = explain(y);
  CHECK(report.passes.size() == 1);
  CHECK(report.tree.find("0.5}") != std::string::npos);
  CHECK(!has_scalar_stage(report));
}

TEST_CASE("a Highway op takes integers and numbers") {
  const tensor<int, 1> x({3}, {1, 5, 9});
  check_values(vector_function(distance_op{})(x, 4), {3, 1, 5});
}

TEST_CASE("a Highway op runs on the instruction set that is asked for") {
  const tensor<float, 1> x({1});
  for (const std::string& name : instruction_sets()) {
    const auto bit = eval({.instruction_set = name}, vector_function(target_op{})(x));
    // Only the library's kernels are compiled for SSE4, and loops take their baseline there.
    const std::string expected = name == "SSE4" ? hwy::TargetName(HWY_STATIC_TARGET) : name;
    CHECK(hwy::TargetName(static_cast<std::int64_t>(bit(0))) == expected);
  }
}

TEST_CASE("a plan keeps a scalar function's state alive, and explain marks it") {
  const tensor<int, 1> x({3}, {2, 0, 1});
  tensor<int, 1> out({3});
  const auto look_up = [](std::vector<int> table) {
    return scalar_function(
        [table](int index, int add) { return table.at(static_cast<std::size_t>(index)) + add; });
  };
  plan prepared = prepare(into(out, look_up({10, 20, 30})(x, 1)));
  prepared.run();
  CHECK(values_of(out) == std::vector<double>{31, 11, 21});
  CHECK(has_scalar_stage(explain(prepared)));
}

TEST_CASE("a scalar function sees only real elements, and its exceptions reach the caller") {
  const auto checked = scalar_function([](float x) {
    if (!(x >= 1 && x <= 2)) throw std::domain_error("outside [1, 2]");
    return -x;
  });
  for (const int columns : {1, 3, 17, 5000}) {
    auto x = random_tensor<float>({7, columns}, 3, 1, 2);
    check_values(checked(x), mapped(x, std::negate{}));
    x(6, columns - 1) = 0;
    for (const options& mode : every_mode()) {
      CHECK_THROWS_AS(eval(mode, checked(x)), std::domain_error);
    }
  }
}

TEST_CASE("iota makes a causal mask that is never stored") {
  const auto causal = [](const tensor<float, 2>& scores) {
    const weft::index_t n = scores.shape()[0];
    const auto visible = weft::iota(n) <= weft::reshape(weft::iota(n), {n, 1});
    return weft::where(visible, scores, -INFINITY) | weft::softmax();
  };
  for (const int n : {1, 5, 70}) {
    std::vector<double> expected;
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) expected.push_back(j <= i ? 1.0 / (i + 1) : 0);
    }
    check_values(causal(tensor<float, 2>({n, n})), expected);
  }
  const explanation report = explain({.threads = 1}, causal(tensor<float, 2>({2048, 2048})));
  CHECK(report.scratch_bytes < 2048 * 2048);
}

TEST_CASE("generate passes every index, also through a view") {
  const int base = 100;
  const auto digits =
      generate<int>({2, 3, 40}, [base](auto i, auto j, auto k) { return (i * 10 + j) * base + k; });
  std::vector<double> expected;
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 3; ++j) {
      for (int k = 5; k < 40; k += 3) expected.push_back(i * 1000 + j * 100 + k);
    }
  }
  check_values(slice(digits, 2, 5, 40, 3), expected);
  check_values(iota(0), {});
  CHECK_THROWS_AS(iota(-1), error);
}

/// Where the first largest element lies. It is wrong unless states merge in order.
struct argmax {
  static constexpr std::string_view name = "argmax";
  struct state {
    float best = -INFINITY;
    std::int64_t position = -1;
    std::int64_t count = 0;
  };

  state start() const { return {}; }
  void accumulate(state& s, float x) const { merge(s, {x, 0, 1}); }
  void merge(state& s, const state& later) const {
    if (later.best > s.best) s = {later.best, s.count + later.position, s.count};
    s.count += later.count;
  }
  std::int64_t finish(const state& s) const { return s.position; }
};

struct count_above {
  float threshold;

  int start() const { return 0; }
  void accumulate(int& count, float x) const { count += x > threshold ? 1 : 0; }
  void merge(int& count, const int& later) const { count += later; }
  int finish(const int& count) const { return count; }
};

TEST_CASE("a statistic reduces rows and columns, small and large") {
  for (const auto& [rows, columns] : {std::pair{3, 5}, {2, 200'003}, {100'003, 3}, {70, 130}}) {
    INFO(rows << " by " << columns);
    const auto x = random_tensor<float>({rows, columns}, 4);
    std::vector<double> in_rows, in_columns;
    for (int i = 0; i < rows; ++i) {
      const float* row = &x(i, 0);
      in_rows.push_back(static_cast<double>(std::max_element(row, row + columns) - row));
    }
    for (int j = 0; j < columns; ++j) {
      int best = 0;
      for (int i = 0; i < rows; ++i) best = x(i, j) > x(best, j) ? i : best;
      in_columns.push_back(best);
    }
    const auto positions = weft::reduce(x, argmax{}, weft::axes(1));
    check_values(positions, in_rows, 0);
    check_values(x | weft::reduce(argmax{}, axes(0)), in_columns, 0);
    const auto above = std::ranges::count_if(x, [](float v) { return v > 0.5F; });
    check_values(weft::reduce(x, count_above{0.5F}), {static_cast<double>(above)}, 0);
  }
}

TEST_CASE("a statistic leaves out ragged padding") {
  const tensor<float, 2> x({3, 4}, {1, 3, 9, 9, 9, 9, 9, 9, 1, 2, 3, 4});
  const tensor<int, 1> lengths({3}, {2, 0, 4});
  const auto y = weft::reduce(ragged(x, lengths, 1), argmax{}, axes(1), keepdims);
  CHECK(y.shape() == shape_t<2>{3, 1});
  check_values(y, {1, -1, 3}, 0);
  CHECK(explain(y).tree.starts_with("argmax"));
}

struct swish_params {
  double beta = 1;
};

struct swish_op {
  static constexpr std::string_view name = "swish";
  swish_params parameters;

  template <class X>
  weft::layout<weft::element_of<X>, X::rank> infer(const X& x) const {
    return {x.shape()};
  }

  auto expand(const auto& x) const { return x * weft::sigmoid(x * parameters.beta); }
};

TEST_CASE("a composite op is one node, and joins the loop around it") {
  const auto x = random_tensor<float>({37}, 5);
  const auto y = weft::make_node(swish_op{{.beta = 2}}, x) + 1;
  STATIC_REQUIRE(stage_count<decltype(y)> == 1);
  check_values(y, mapped(x, [](double v) { return v / (1 + std::exp(-2 * v)) + 1; }));
  CHECK(explain(y).tree.find("swish") != std::string::npos);
  CHECK(explain(y).tree.find("sigmoid") == std::string::npos);
}

}  // namespace
