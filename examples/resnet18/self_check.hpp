// Checks a narrow ResNet-18 against plain loops in double, on generated weights.
#pragma once

#include "model.hpp"
#include "support/checks.hpp"

namespace resnet18::self_check {

using example::generated;
using weft::index_t;
using maps = weft::tensor<double, 4>;

/// `value(b, i, j, c)` at each pixel and channel of `x` subsampled by `stride`.
maps tabulate(const maps& x, index_t stride, index_t channels, const auto& value) {
  const auto [batch, height, width, unused] = x.shape();
  maps y({batch, (height - 1) / stride + 1, (width - 1) / stride + 1, channels});
  for (index_t k = 0; k < y.size(); ++k) {
    const index_t pixel = k / channels, row = pixel / y.shape()[2];
    y.data()[k] = value(row / y.shape()[1], row % y.shape()[1] * stride,
                        pixel % y.shape()[2] * stride, k % channels);
  }
  return y;
}

/// Calls `visit(row, column)` for the pixels of `x` within `reach` of (i, j).
void around(const maps& x, index_t i, index_t j, index_t reach, const auto& visit) {
  for (index_t row = std::max<index_t>(i - reach, 0); row <= i + reach && row < x.shape()[1];
       ++row) {
    for (index_t column = std::max<index_t>(j - reach, 0);
         column <= j + reach && column < x.shape()[2]; ++column)
      visit(row, column);
  }
}

/// Makes up the weights of each layer as it goes.
struct plain_network {
  maps conv_norm(const maps& x, const std::string& conv, const std::string& norm, index_t filters,
                 index_t reach, index_t stride) {
    const index_t channels = x.shape()[3], side = 2 * reach + 1;
    const double bound = std::sqrt(3 / static_cast<double>(channels * side * side));
    const auto w =
        keep(conv + ".weight", generated({filters, channels, side, side}, -bound, bound));
    const auto scale = keep(norm + ".weight", generated({filters}, 0.5, 1.5));
    const auto bias = keep(norm + ".bias", generated({filters}));
    const auto mean = keep(norm + ".running_mean", generated({filters}));
    const auto variance = keep(norm + ".running_var", generated({filters}, 1, 2));
    return tabulate(x, stride, filters, [&](index_t b, index_t i, index_t j, index_t o) {
      double sum = 0;
      around(x, i, j, reach, [&](index_t row, index_t column) {
        for (index_t c = 0; c < channels; ++c)
          sum += x(b, row, column, c) * w(o, c, row - i + reach, column - j + reach);
      });
      return (sum - mean(o)) / std::sqrt(variance(o) + 1e-5) * scale(o) + bias(o);
    });
  }

  maps block(maps x, const std::string& name, index_t stride) {
    const index_t filters = x.shape()[3] * stride;
    maps y = conv_norm(x, name + "conv1", name + "bn1", filters, 1, stride);
    for (double& each : y) each = std::max(each, 0.0);
    y = conv_norm(y, name + "conv2", name + "bn2", filters, 1, 1);
    if (stride > 1)
      x = conv_norm(x, name + "downsample.0", name + "downsample.1", filters, 0, stride);
    for (const double* shortcut = x.data(); double& each : y)
      each = std::max(each + *shortcut++, 0.0);
    return y;
  }

  weft::tensor<double, 2> logits(const maps& pixels, index_t width, index_t classes) {
    const maps stem = conv_norm(pixels, "conv1", "bn1", width, 3, 2);
    maps x = tabulate(stem, 2, width, [&](index_t b, index_t i, index_t j, index_t c) {
      double largest = 0;
      around(stem, i, j, 1, [&](index_t row, index_t column) {
        largest = std::max(largest, stem(b, row, column, c));
      });
      return largest;
    });
    for (int layer = 1; layer <= 4; ++layer) {
      const std::string name = "layer" + std::to_string(layer);
      x = block(block(x, name + ".0.", layer == 1 ? 1 : 2), name + ".1.", 1);
    }
    const index_t batch = x.shape()[0], channels = x.shape()[3], each = x.size() / batch;
    const auto area = static_cast<double>(x.shape()[1] * x.shape()[2]);
    const auto w = keep("fc.weight", generated({classes, channels}, -0.1, 0.1));
    const auto bias = keep("fc.bias", generated({classes}));
    weft::tensor<double, 2> scores({batch, classes});
    for (index_t o = 0; o < classes; ++o) {
      for (index_t b = 0; b < batch; ++b) scores(b, o) = bias(o);
      for (index_t k = 0; k < x.size(); ++k)
        scores(k / each, o) += x.data()[k] * w(o, k % channels) / area;
    }
    return scores;
  }

  template <std::size_t Rank>
  weft::tensor<float, Rank> keep(const std::string& name, weft::tensor<float, Rank> values) {
    weights.emplace_back(name, values);
    return values;
  }

  std::vector<weft::registers::value_type> weights;
};

inline void run() {
  const auto pixels = generated({2, 67, 75, 3});
  plain_network plain;
  const auto expected = plain.logits(pixels, 8, 10);
  classifier model(weft::registers(plain.weights), pixels.shape());
  model.pixels = pixels;
  model.run();
  example::require_close("logits", model.logits, expected, 1e-4);
}

}  // namespace resnet18::self_check
