// A strided convolution as a product with sliding windows, then group norm and GELU.
#include "pipelines/entry.hpp"
#include "problems/group_norm.hpp"

namespace bench {
namespace {

job convolve(conv_norm_gelu& p, const weft::options& options) {
  const auto audio = weft::view(p.audio.data(), {p.layout.samples, p.length});
  const auto w = weft::view(p.w.data(), {p.layout.channels, p.kernel});
  const int groups = static_cast<int>(p.layout.groups);

  const auto y =
      weft::gemm2(w, weft::windows(audio, 1, p.kernel, p.stride), {.transpose_b = true}) |
      weft::group_norm(flat(p.gamma), flat(p.beta), {.num_groups = groups}) | weft::gelu();
  return planned(weft::prepare(options, weft::into(weft::view(p.out.data(), y.shape()), y)));
}

const weft_entry conv_entry(convolve);

}  // namespace
}  // namespace bench
