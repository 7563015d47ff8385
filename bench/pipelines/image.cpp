// Convolution and pooling.
#include "problems/image.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

job slide(image_layer& p, const weft::options& options) {
  const int axis = p.channels_last ? -1 : 1;
  const auto x =
      weft::view(p.x.data(), p.channels_last ? std::array{p.batch, p.side, p.side, p.channels}
                                             : std::array{p.batch, p.channels, p.side, p.side});
  const auto plan = [&](const auto& y) {
    return planned(weft::prepare(options, weft::into(weft::view(p.out.data(), y.shape()), y)));
  };
  const weft::pool_params pool{
      .kernel = p.kernel, .stride = p.stride, .padding = p.padding(), .axis = axis};
  if (p.work == window_work::maximum) return plan(weft::max_pool(x, pool));
  if (p.work == window_work::average) return plan(weft::average_pool(x, pool));
  const auto w = weft::view(p.w.data(), {p.filters, p.group_channels(), p.kernel, p.kernel});
  return plan(weft::conv(x, weft::constant(w),
                         {.stride = p.stride,
                          .padding = p.padding(),
                          .groups = p.channels / p.group_channels(),
                          .axis = axis}) |
              weft::batch_norm(flat(p.scale), flat(p.bias), flat(p.mean), flat(p.variance),
                               {.axis = axis}) |
              weft::relu());
}

const weft_entry slide_entry(slide);

}  // namespace
}  // namespace bench
