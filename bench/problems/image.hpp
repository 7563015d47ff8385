// Layers that slide square windows over square images.
#pragma once

#include "problems/product.hpp"

namespace bench {

enum class window_work { dense, depthwise, maximum, average };

struct image_spec {
  window_work work;
  index_t batch, side, channels, filters, kernel, stride;
  bool channels_last = true;

  image_spec small() const {
    return {work,   few(batch, 1), few(side, 9), few(channels, 9), few(filters, 9),
            kernel, stride,        channels_last};
  }

  bool has_weights() const { return work == window_work::dense || work == window_work::depthwise; }
  index_t padding() const { return kernel / 2; }
  index_t out_side() const { return (side - 1) / stride + 1; }
  index_t group_channels() const { return work == window_work::dense ? channels : 1; }
};

/// A pooling, or a convolution with constant weights and then inference batch norm and relu.
struct image_layer : array_problem<float>, image_spec {
  using spec = image_spec;
  static constexpr double epsilon = 1e-5;

  explicit image_layer(const spec& s)
      : array_problem(s.batch * s.out_side() * s.out_side() * s.filters),
        image_spec(s),
        x(batch * side * side * channels, {1}),
        w(filters * group_channels() * kernel * kernel,
          weight_noise(group_channels() * kernel * kernel)),
        scale(filters, {3, 0.5, 1}),
        bias(filters, {4}),
        mean(filters, {5}),
        variance(filters, {6, 0.5, 1}) {}

  expectation expected(index_t i) override {
    const index_t area = out_side() * out_side(), b = i / (area * filters);
    const index_t o = channels_last ? i % filters : i / area % filters;
    const index_t pixel = (channels_last ? i / filters : i) % area;
    double sum = 0, count = 0, largest = -HUGE_VAL;
    for (index_t term = 0, terms = group_channels() * kernel * kernel; term < terms; ++term) {
      const index_t row = pixel / out_side() * stride + term / kernel % kernel - padding();
      const index_t column = pixel % out_side() * stride + term % kernel - padding();
      if (std::min(row, column) < 0 || std::max(row, column) >= side) continue;
      const index_t c = work == window_work::dense ? term / (kernel * kernel) : o;
      const double value = x[channels_last ? ((b * side + row) * side + column) * channels + c
                                           : ((b * channels + c) * side + row) * side + column];
      sum += value * (has_weights() ? w[o * terms + term] : 1);
      largest = std::max(largest, value);
      ++count;
    }
    if (!has_weights()) return {work == window_work::maximum ? largest : sum / count};
    return {std::max((sum - mean[o]) / std::sqrt(variance[o] + epsilon) * scale[o] + bias[o], 0.0)};
  }

  const buffer<float> x, w, scale, bias, mean, variance;
};

}  // namespace bench
