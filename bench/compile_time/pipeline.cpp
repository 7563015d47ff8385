// The main pipeline in weft.
#include <weft/weft.hpp>

#include <vector>

void pipeline(const weft::tensor<float, 3>& x, const weft::tensor<float, 2>& w,
              const weft::tensor<float, 1>& gamma, const weft::tensor<float, 1>& beta,
              const std::vector<int>& lengths, int groups, weft::tensor<float, 3>& out) {
  const auto y =
      weft::gemm2(x, w) |
      weft::group_norm(gamma, beta, {.num_groups = groups, .axis = -1, .batch_axes = 2}) |
      weft::sequence_mask(weft::view(lengths), {.axis = 1});
  weft::eval(weft::into(out, y));
}
