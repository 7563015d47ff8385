// The tail of a ResNet block, in one pass: a 1x1 convolution, batch norm, the residual and relu.
#include <weft/weft.hpp>

#include "support/checks.hpp"

namespace {

using example::generated;
using weft::index_t;
using images = weft::tensor<float, 4>;

constexpr int batch = 3, height = 27, width = 29, in_channels = 20, out_channels = 72;

struct block {
  weft::tensor<float, 2> filters = generated({out_channels, in_channels});
  weft::tensor<float, 1> scale = generated({out_channels});
  weft::tensor<float, 1> bias = generated({out_channels});
  weft::tensor<float, 1> mean = generated({out_channels});
  weft::tensor<float, 1> variance = generated({out_channels}, 0.5, 2);
};

auto finish(const block& p, const auto& residual, int channel_axis) {
  return weft::batch_norm(p.scale, p.bias, p.mean, p.variance, {.axis = channel_axis}) |
         weft::add(residual) | weft::relu();
}

/// [N, H, W, C]: each pixel is a row.
auto channels_last(const block& p, const images& x, const images& residual) {
  return weft::gemm2(x, weft::constant(p.filters), {.transpose_b = true}) | finish(p, residual, -1);
}

/// [N, C, H, W]: each pixel is a column.
auto channels_first(const block& p, const images& x, const images& residual) {
  const auto columns = [](const images& v) {
    return weft::reshape(v, {v.shape()[0], v.shape()[1], -1});
  };
  return weft::gemm2(p.filters, columns(x)) | finish(p, columns(residual), 1) |
         weft::reshape(residual.shape());
}

/// Plain loops in double, with channels last.
weft::tensor<double, 4> plain(const block& p, const images& x, const images& residual) {
  weft::tensor<double, 4> y(residual.shape());
  for (index_t i = 0; i < y.size(); ++i) {
    const index_t pixel = i / out_channels, c = i % out_channels;
    double sum = 0;
    for (index_t k = 0; k < in_channels; ++k) {
      sum += double{x.data()[pixel * in_channels + k]} * p.filters(c, k);
    }
    const double normal = (sum - p.mean(c)) / std::sqrt(p.variance(c) + 1e-5);
    y.data()[i] = std::max(normal * p.scale(c) + p.bias(c) + residual.data()[i], 0.0);
  }
  return y;
}

/// Evaluates `y`, and checks that no image is held between its stages.
images fused(const auto& y) {
  images out(y.shape());
  weft::plan plan = weft::prepare(weft::into(out, y));
  plan.run();
  const weft::explanation report = weft::explain(plan);
  std::cout << report;
  for (const weft::explanation::buffer& held : report.buffers) {
    example::require(held.stage != "gemm2", "the product is never held whole");
  }
  return out;
}

void run() {
  const block p;
  const images x = generated({batch, height, width, in_channels});
  const images residual = generated({batch, height, width, out_channels});
  const weft::tensor<double, 4> expected = plain(p, x, residual);

  example::require_close("channels last", fused(channels_last(p, x, residual)), expected, 1e-5);

  const auto to_first = weft::transpose({0, 3, 1, 2});
  const images first = fused(channels_first(p, x | to_first, residual | to_first));
  example::require_close("channels first", first, weft::eval(expected | to_first), 1e-5);
}

}  // namespace

int main() { return example::exit_status(run); }
