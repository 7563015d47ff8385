// The main pipeline with static extents.
#include <weft/weft.hpp>

void pipeline(const float* x, const float* w, const float* gamma, const float* beta,
              const int* lengths, float* out) {
  using weft::fixed, weft::known;
  const auto y =
      weft::gemm2(fixed<1, 8, 32>(x), fixed<32, 32>(w)) |
      weft::group_norm(
          fixed<32>(gamma), fixed<32>(beta),
          known<weft::group_norm_params{.num_groups = 4, .axis = -1, .batch_axes = 2}>) |
      weft::sequence_mask(fixed<1>(lengths), known<weft::sequence_mask_params{.axis = 1}>);
  weft::eval(weft::into(fixed<1, 8, 32>(out), y));
}
