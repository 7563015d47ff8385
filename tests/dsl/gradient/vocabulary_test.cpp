// The gradients of reductions, views, scans, indexing and windows.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("reductions have gradients over their live elements") {
  auto x = reals({3, 2, 4}, 1);
  x(0, 0, 1) = 0;
  x(1, 1, 3) = NAN;
  const auto live = ragged(x, tensor<int, 1>({3}, {4, 3, 1}), 2);
  const auto over = axes(GENERATE(0, 1), 2);
  check_gradients(sum(live, over) + mean(live, over) + variance(live, over) + max(live, over) +
                      prod(live, over) + logsumexp(live, over),
                  x);
  const tensor<double, 1> ties({3}, {1, 5, 1});
  check_values(grad(min(ties), ties), {0.5, 0, 0.5});
}

TEST_CASE("views, joins and pads have gradients") {
  auto x = reals({3, 5}, 1), y = reals({2, 5}, 2);
  const int step = GENERATE(1, 2, -2);
  check_gradients(slice(transpose(concat(x, y)), 0, step > 0 ? 1 : -1, step > 0 ? 5 : 0, step), x,
                  y);
  check_gradients(windows(x, step > 0 ? 1 : 0, 2, std::abs(step)), x);
  check_gradients(pad(x, 1, 6, 2, {.value = 1, .mode = static_cast<pad_mode>((step + 2) % 3)}), x);
  check_gradients(stack(std::vector{view(x), view(x)}, 1) * global_norm(y, x), x, y);
}

TEST_CASE("indexing, top_k and einsum have gradients") {
  auto x = reals({3, 3}, 1), y = reals({3, 3}, 2);
  const tensor<int, 1> rows({3}, {2, 0, 2});
  check_gradients(scatter_add(x, rows, gather(y, rows, {1})), x, y);
  check_gradients(take_along_axis(x, tensor<int, 2>({1, 2}, {1, 1}), {1}) + top_k(y, 2).values, x,
                  y);
  check_gradients(einsum<"ii,ij,kj->k">(x, y, x), x, y);
}

TEST_CASE("scans have gradients in each direction") {
  auto x = reals({2, 5}, 1), a = reals({1, 5}, 2);
  x(0, 2) = 0;
  const scan_params p{GENERATE(0, 1), GENERATE(false, true), GENERATE(false, true)};
  const tensor<int, 1> lengths({2}, {5, 3});
  const auto live = ragged(x, lengths, 1);
  check_gradients(cumprod(live, p) + linear_scan(a, live, p), x, a);
  check_gradients(sequence_mask(cumsum(x, p) + cumprod(x, p), lengths, {.axis = 1}), x);
}

}  // namespace
}  // namespace weft::test
