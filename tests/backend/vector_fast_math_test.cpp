// This file is built with -ffast-math, which must not undo range reductions or tests for NaN.
#include "backend/every_target.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/vector_fast_math_test.cpp"
#include <hwy/foreach_target.h>  // before highway.h

#include <weft/backend/simd/convert-inl.h>
#include <weft/backend/simd/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {
namespace {

float exp_of(float x) {
  const hn::ScalableTag<float> d;
  return hn::GetLane(exp(d, hn::Set(d, x)));
}

double pow_of(double x, double y) {
  const hn::ScalableTag<double> d;
  return hn::GetLane(pow(d, hn::Set(d, x), hn::Set(d, y)));
}

// 1 for NaN, 2 for an infinity, 4 for a finite number.
int classify(std::uint32_t bits) {
  const hn::ScalableTag<float> d;
  const auto x = hn::BitCast(d, hn::Set(hn::ScalableTag<std::uint32_t>(), bits));
  return hn::AllTrue(d, is_nan(d, x)) + 2 * hn::AllTrue(d, is_inf(d, x)) +
         4 * hn::AllTrue(d, is_finite(d, x));
}

double double_of(std::int64_t x) {
  const hn::ScalableTag<std::int64_t> d;
  return hn::GetLane(convert<double, std::int64_t>(d, hn::Set(d, x)));
}

}  // namespace
}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <cmath>

namespace weft::detail {
namespace {

using test::on_every_compiled_target;

HWY_EXPORT(exp_of);
HWY_EXPORT(pow_of);
HWY_EXPORT(classify);
HWY_EXPORT(double_of);

TEST_CASE("vector exp stays accurate under fast-math") {
  on_every_compiled_target([] {
    for (float x = -85; x < 88; x += 1.37F) {
      const double expected = std::exp(double{x});
      CHECK(std::abs(HWY_DYNAMIC_DISPATCH(exp_of)(x) - expected) <= 0x1p-22 * expected);
    }
  });
}

TEST_CASE("vector pow stays exact under fast-math") {
  on_every_compiled_target([] {
    std::int64_t power = 1;
    for (int n = 1; n < 33; ++n) {
      power *= -3;
      CHECK(HWY_DYNAMIC_DISPATCH(pow_of)(-3, n) == static_cast<double>(power));
    }
  });
}

TEST_CASE("vector classification survives fast-math") {
  on_every_compiled_target([] {
    CHECK(HWY_DYNAMIC_DISPATCH(classify)(0xFFC00000) == 1);
    CHECK(HWY_DYNAMIC_DISPATCH(classify)(0xFF800000) == 2);
    CHECK(HWY_DYNAMIC_DISPATCH(classify)(0x7F7FFFFF) == 4);
  });
}

TEST_CASE("int64 converts to double under fast-math") {
  on_every_compiled_target([] {
    for (const std::int64_t x : {-3LL, 1LL, 123456789012345LL}) {
      CHECK(HWY_DYNAMIC_DISPATCH(double_of)(x) == static_cast<double>(x));
    }
  });
}

}  // namespace
}  // namespace weft::detail
#endif
