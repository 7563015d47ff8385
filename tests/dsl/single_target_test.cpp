#define WEFT_SINGLE_TARGET
#include "support/testing.hpp"

namespace {

using namespace weft;
using namespace weft::test;

TEST_CASE("single-target loops work beside the library's dispatched kernels") {
  STATIC_REQUIRE(HWY_TARGETS == HWY_STATIC_TARGET);

  const auto a = random_tensor<float>({5, 1}, 1), b = random_tensor<float>({1, 37}, 2);
  std::vector<double> expected;
  for (const double left : a) {
    for (const double right : b) expected.push_back(std::tanh(left * right) + right);
  }
  check_values(tanh(gemm2(a, b)) + b, expected);
  check_values(tanh(a * b) + b, expected);
}

}  // namespace
