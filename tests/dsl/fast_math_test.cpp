// This file is built with -ffast-math, which must not remove a check for NaN or infinity.
// Its own code therefore makes and inspects such values only as bits.
#include "support/testing.hpp"

#include <cstring>

#ifndef __FAST_MATH__
#error "This test checks nothing without -ffast-math."
#endif

namespace weft::test {
namespace {

constexpr std::uint32_t infinity_bits = 0x7F800000;
constexpr std::uint32_t nan_bits = 0x7FC00000;

/// Ones, and then one element with these bits.
tensor<float, 1> ending_in(std::uint32_t bits, int count) {
  tensor<float, 1> x({count});
  std::ranges::fill(x, 1.0F);
  std::memcpy(&x(count - 1), &bits, sizeof bits);
  return x;
}

TEST_CASE("finite checks survive -ffast-math", "[core]") {
  const int count = GENERATE(2, 17, 100);
  for (const options& mode : every_mode()) {
    INFO(describe(mode) << ", " << count << " elements");
    for (const std::uint32_t bits : {infinity_bits, nan_bits}) {
      const auto x = ending_in(bits, count);
      CHECK(!eval(mode, all_finite(x))());
      CHECK(!eval(mode, all_finite(x * 2))());
      CHECK(!eval(mode, multi_all_finite(x * x, slice(x, 0, 0, 1)))());
      CHECK(eval(mode, all_finite(slice(x, 0, 0, -1)))());
      CHECK(eval(mode, sum(isfinite(x)))() == count - 1);
      CHECK(eval(mode, sum(isnan(x)))() == (bits == nan_bits ? 1 : 0));
      CHECK(eval(mode, sum(isinf(x)))() == (bits == nan_bits ? 0 : 1));
    }
  }
}

TEST_CASE("a loop finds extremes under -ffast-math", "[core]") {
  const tensor<float, 1> x({3}, {-3, -1, -2});
  for (const options& mode : every_mode()) {
    const auto [largest, smallest] = eval(mode, max(x * 2), min(x * -2));
    CHECK(largest() == -2);
    CHECK(smallest() == 2);
  }
}

TEST_CASE("a length that is not finite is refused under -ffast-math", "[core]") {
  const tensor<float, 2> x({2, 2});
  CHECK_ERROR(eval(sequence_mask(x, ending_in(nan_bits, 2))), "index 1");
  CHECK_ERROR(eval(sequence_mask(x, ending_in(infinity_bits, 2))), "index 1");
}

}  // namespace
}  // namespace weft::test
