// Each kind of op and of element in a routine.
#include "support/testing.hpp"

#include "dsl/static/support.hpp"

namespace weft::test {
namespace {

TEST_CASE("a routine reads and writes every width of element") {
  const auto halves = random_fixed<float16, 3, 7>(1);
  const auto bytes = random_fixed<std::int8_t, 7, 3>(2, -100, 100);
  check_routine(cast<bfloat16>(gemm2(halves, cast<float>(bytes))), 1e-2);
  check_routine(sum(bytes, known<axes(0)>) + max(bytes));
  check_routine(any(transpose<1, 0>(bytes > 50), known<axes(1)>));
  check_routine(gemm2(random_fixed<double, 3, 21>(3), random_fixed<double, 5, 21>(4),
                      known<gemm2_params{.transpose_b = true, .alpha = 3}>),
                1e-13);
}

TEST_CASE("NaN in padding reaches no result of a routine") {
  const auto q = random_fixed<float, 2, 5, 3>(1), v = random_fixed<float, 2, 5, 3>(2);
  std::array lengths{4.5F, 0.0F};
  v(0, 4, 1) = v(1, 0, 0) = NAN;
  const auto scores = gemm2(q, v, known<gemm2_params{.transpose_b = true}>);
  const auto y = gemm2(softmax(causal(ragged(scores, fixed<2>(lengths), known<2>))),
                       ragged(v, fixed<2>(lengths), known<1>));
  check_routine(y);
  CHECK(eval(all_finite(y))());
}

TEST_CASE("a routine's statistics survive a large mean") {
  check_routine(layer_norm(random_fixed<float, 3, 19>(1, 1e6, 1e6 + 4), 1, 0));
}

TEST_CASE("totals, training norms and ops of your own join a routine") {
  const auto x = random_fixed<float, 4, 3, 2>(1);
  const auto row = random_fixed<float, 3>(2, 0.5, 1);
  check_routine(global_norm(x, row));
  check_routine(multi_all_finite(x, log(row - 0.75)));
  check_routine(batch_norm(x, row, row, row, row));
  check_routine(
      batch_norm(x, row, 0, 0, row, known<batch_norm_params{}>, training).running_variance);

  const auto bump = traced([](auto a, auto b) { return a * b + exp(-a); });
  const auto shifted = scalar_function([by = 3.0F](float a) { return a + by; });
  check_routine(shifted(bump(x, 2) | label("bump")));
}

struct share_op {
  static constexpr std::string_view name = "share";
  double weight;

  template <class X>
  static constexpr layout<float, X::rank> infer(const X& x) {
    return {x.shape()};
  }

  constexpr auto expand(const auto& x) const { return x * weight / x.shape()[0]; }
};

TEST_CASE("a composite op of your own joins a routine, and sees the true extent of a batch") {
  std::array<float, 8> values{8};
  check_routine(make_node(known<share_op{3}>, fixed<4, 2>(values)));
  CHECK(eval(make_node(known<share_op{3}>, fixed<dynamic, 2>(values)))(0, 0) == 6);
}

TEST_CASE("subtrees of one type are one value only if their leaves are the same") {
  const auto a = random_fixed<float, 2, 4>(1), b = random_fixed<float, 2, 4>(2);
  const auto w = random_fixed<float, 8, 3>(3);
  const auto layer = [&](const auto& x, float scale) {
    return tanh(gemm2(concat(x, a, known<concat_params{1}>), w) * scale);
  };
  check_routine(layer(a, 1) + 2 * layer(b, 1) + 4 * layer(b, 1) + 8 * layer(b, 2) +
                16 * layer(a, 1));
}

TEST_CASE("a routine checks indices before it writes") {
  std::array indices{2, 0, 3};
  std::array<float, 6> first{}, second{};
  const auto table = random_fixed<float, 3, 2>(1);
  CHECK_THROWS_WITH(eval(into(fixed<3, 2>(first), table),
                         into(fixed<3, 2>(second), gather(table, fixed<3>(indices)))),
                    "gather: index 3 at position 2 is outside [0, 3)");
  CHECK(first == std::array<float, 6>{});
}

}  // namespace
}  // namespace weft::test
