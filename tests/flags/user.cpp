// A user's file, which is compiled under several flags. Only the one whose function is
// called `entry` is run.
#include <weft/weft.hpp>

#include <iostream>

#ifndef ENTRY
#define ENTRY entry
#endif

// These have linkage, as types from a shared header would, so files instantiate the same templates.
struct total {
  static float start() { return 0; }
  static void accumulate(float& sum, float x) { sum += x; }
  static void merge(float& sum, float later) { sum += later; }
  static float finish(float sum) { return sum; }
};

struct ramp {
  float operator()(weft::index_t i) const { return static_cast<float>(i); }
};

struct halve {
  float operator()(float x) const { return x / 2; }
};

/// Prints the best and the baseline targets of this file's loops, and that of the library's
/// kernels.
bool ENTRY() {
  const weft::tensor<float, 2> w = weft::broadcast_to(0.5F, {64, 2});
  const auto x = weft::scalar_function(halve{})(weft::generate<float>({64}, ramp{})) * 2 + 1;
  const auto y = weft::reduce(weft::gemm2(weft::reshape(x, {1, 64}), w), total{});
  std::cout << hwy::TargetName(HWY_TARGETS & -HWY_TARGETS) << ' '
            << hwy::TargetName(HWY_STATIC_TARGET) << ' ' << weft::explain(y).instruction_set
            << '\n';

  const std::vector<int> lengths{1};
  const auto z = weft::gemm2(weft::reshape(x, {1, 2, 32}), weft::slice(w, 0, 0, 32)) |
                 weft::group_norm(1, 2, {.axis = -1, .batch_axes = 2}) |
                 weft::sequence_mask(weft::view(lengths), {.axis = 1});
  return weft::eval(y)() == 64 * 65 / 2.0F && weft::eval(weft::sum(z))() == 4;
}
