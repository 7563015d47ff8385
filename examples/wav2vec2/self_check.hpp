// Checks both forms of the layer against plain loops in double, on generated weights.
#pragma once

#include "layer.hpp"
#include "support/checks.hpp"

#include <numbers>
#include <span>

namespace wav2vec2::self_check {

using example::generated;
using weft::index_t;

/// The layer on one clip and one channel. `out` has an entry for each frame.
inline void plain_channel(const float* clip, const parameters& p, index_t channel,
                          std::span<double> out) {
  const auto frames = static_cast<double>(out.size());
  double mean = 0, variance = 0;
  for (double& y : out) {
    for (index_t k = 0; k < p.kernel(); ++k) y += double{p.filters(channel, 0, k)} * clip[k];
    mean += y / frames;
    clip += stride;
  }
  for (const double y : out) variance += (y - mean) * (y - mean) / frames;
  for (double& y : out) {
    y = (y - mean) / std::sqrt(variance + 1e-5) * p.gamma(channel) + p.beta(channel);
    y *= std::erfc(-y / std::numbers::sqrt2) / 2;
  }
}

inline weft::tensor<double, 3> plain_layer(const weft::tensor<float, 2>& audio,
                                           const weft::tensor<double, 1>& lengths,
                                           const parameters& p) {
  const auto frames_in = [&](index_t n) {
    return n < p.kernel() ? 0 : (n - p.kernel()) / stride + 1;
  };
  weft::tensor<double, 3> y({audio.shape()[0], p.channels(), frames_in(audio.shape()[1])});
  for (index_t b = 0; b < audio.shape()[0]; ++b) {
    const auto frames = static_cast<std::size_t>(frames_in(static_cast<index_t>(lengths(b))));
    for (index_t c = 0; c < p.channels(); ++c) {
      plain_channel(&audio(b, 0), p, c, {&y(b, c, 0), frames});
    }
  }
  return y;
}

inline void run() {
  constexpr int channels = 24, samples = 3003;
  const parameters p(weft::registers{{prefix + "conv.weight", generated({channels, 1, 10})},
                                     {prefix + "layer_norm.weight", generated({channels}, 0.5, 2)},
                                     {prefix + "layer_norm.bias", generated({channels})}});
  weft::tensor<float, 2> audio = generated({4, samples});

  const weft::tensor<double, 1> whole({4}, {samples, samples, samples, samples});
  example::require_close("without lengths", weft::eval(first_layer(audio, p)),
                         plain_layer(audio, whole, p), 1e-5);

  // Whatever the padding holds has no effect. The last clip is shorter than one window.
  const weft::tensor<double, 1> lengths({4}, {samples, 1234, 400, 9});
  audio = weft::sequence_mask(audio, lengths, {.value = std::nan(""), .axis = 1});
  example::require_close("with lengths", weft::eval(first_layer(audio, lengths, p)),
                         plain_layer(audio, lengths, p), 1e-5);
}

}  // namespace wav2vec2::self_check
