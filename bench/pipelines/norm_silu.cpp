// Group norm and SiLU, with channels first or last.
#include "pipelines/entry.hpp"
#include "problems/group_norm.hpp"

namespace bench {
namespace {

job normalize(norm_silu& p, const weft::options& options) {
  const auto [samples, channels, positions, groups, channels_last] = p.layout;
  const auto x = channels_last ? weft::view(p.x.data(), {samples, p.side, p.side, channels})
                               : weft::view(p.x.data(), {samples, channels, p.side, p.side});
  const weft::group_norm_params params{.num_groups = static_cast<int>(groups),
                                       .axis = channels_last ? -1 : 1};
  const auto y = weft::group_norm(x, flat(p.gamma), flat(p.beta), params) | weft::silu();
  return planned(weft::prepare(options, weft::into(weft::view(p.out.data(), y.shape()), y)));
}

const weft_entry norm_entry(normalize);

}  // namespace
}  // namespace bench
