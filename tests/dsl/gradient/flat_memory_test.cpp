// Going backward through attention and cross-entropy without holding their scores.
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

/// Checks that `slopes_for(rows)` takes little scratch at a large size, and that at a small one
/// with small tiles, where it also computes values again, it gives what whole buffers give.
void check_flat(const auto& slopes_for, index_t small, index_t large) {
  CHECK(explain({.threads = 2}, slopes_for(large)).scratch_bytes < 48 << 20);
  const auto slopes = slopes_for(small);
  const options tiny{.threads = 3, .tile_bytes = 256};
  const auto actual = eval(tiny, slopes), expected = eval({.fuse = false}, slopes);
  check_close(values_of(std::get<0>(actual)), values_of(std::get<0>(expected)), 1e-12);
  check_close(values_of(std::get<1>(actual)), values_of(std::get<1>(expected)), 1e-12);
}

TEST_CASE("attention goes backward in flat memory") {
  const auto slopes_for = [](index_t steps) {
    const auto q = reals({1, 2, steps, 8}, 1), k = reals({1, 2, steps, 8}, 2);
    const auto y = gemm2(softmax(causal(gemm2(q, k, {.transpose_b = true}))), k);
    return vjp(y, y, q, k);
  };
  check_flat(slopes_for, 150, 8192);
}

TEST_CASE("a group norm goes backward a group at a time, with the sums for gamma and beta") {
  const auto x = reals({2, 512, 32, 32}, 1);
  const auto gamma = reals({512}, 2), beta = reals({512}, 3);
  const auto y = group_norm(x, gamma, beta, {.num_groups = 128});
  const auto [by_x, by_gamma, by_beta] = vjp(y, x, x, gamma, beta);
  const explanation report = explain(y, by_x, by_gamma, by_beta);
  CHECK(std::ranges::all_of(report.buffers, [](const auto& each) { return each.bytes < 1 << 16; }));
  CHECK(report.passes.front().stages.size() > 8);
}

TEST_CASE("cross-entropy goes backward in flat memory") {
  const auto slopes_for = [](index_t rows) {
    const auto h = reals({rows, 8}, 1), w = reals({4 * rows, 8}, 2);
    return grad(sum(cross_entropy(gemm2(h, w, {.transpose_b = true}), iota(rows))), h, w);
  };
  check_flat(slopes_for, 100, 4096);
}

}  // namespace
}  // namespace weft::test
