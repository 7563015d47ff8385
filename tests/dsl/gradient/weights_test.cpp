// Gradients beside packed weights, and through slices at a position.
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("a gradient passes through packed weights to the other operand") {
  auto x = reals({3, 5}, 1);
  check_gradients(gemm2(x, pack(reals({5, 70}, 2))), x);
}

TEST_CASE("slice_at and update_at have gradients") {
  auto x = reals({4, 3}, 1), row = reals({2, 3}, 2);
  const tensor<int, 0> position({}, {1});
  check_gradients(slice_at(x, 1, position, 2), x);
  check_gradients(update_at(x, 0, position, row), x, row);
}

}  // namespace
}  // namespace weft::test
