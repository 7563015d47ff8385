// Highway code with its own foreach_target.h, in one file with weft.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsl/own_highway_test.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, so that both are compiled for each target:
#include <hwy/highway.h>
#include <weft/per_target-inl.h>

HWY_BEFORE_NAMESPACE();
namespace own::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `count` is a whole number of vectors.
void square(float* data, std::size_t count) {
  const hn::ScalableTag<float> d;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto x = hn::LoadU(d, data + i);
    hn::StoreU(hn::Mul(x, x), d, data + i);
  }
}

}  // namespace own::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "support/testing.hpp"

namespace own {

HWY_EXPORT(square);

TEST_CASE("weft's loops and a file's own Highway code both dispatch") {
  auto x = weft::test::random_tensor<float>({128}, 1);
  std::vector<double> expected = weft::test::values_of(x);
  for (double& value : expected) value = std::exp(value * value) + 1;

  HWY_DYNAMIC_DISPATCH(square)(x.data(), 128);
  weft::test::check_values(weft::exp(x) + 1, expected);
}

}  // namespace own
#endif
