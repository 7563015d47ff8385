// The first layer of wav2vec2: a strided convolution, a norm of each channel over time, and GELU.
#pragma once

#include <weft/weft.hpp>

#include <string>

namespace wav2vec2 {

inline constexpr int stride = 5;
inline const std::string prefix = "wav2vec2.feature_extractor.conv_layers.0.";

struct parameters {
  explicit parameters(const weft::registers& weights)
      : filters(weights.get_converted<float, 3>(prefix + "conv.weight")),
        gamma(weights.get_converted<float, 1>(prefix + "layer_norm.weight")),
        beta(weights.get_converted<float, 1>(prefix + "layer_norm.bias")) {}

  weft::index_t channels() const { return filters.shape()[0]; }
  weft::index_t kernel() const { return filters.shape()[2]; }

  weft::tensor_view<const float, 3> filters;  ///< [channels, 1, kernel]
  weft::tensor_view<const float, 1> gamma, beta;
};

/// [batch, samples] to [batch, channels, frames]. The windows overlap, and are never copied whole.
inline auto convolve(const weft::tensor<float, 2>& audio, const parameters& p) {
  return weft::gemm2(weft::reshape(p.filters, {p.channels(), p.kernel()}),
                     weft::windows(audio, 1, p.kernel(), stride), {.transpose_b = true});
}

inline auto activate(const parameters& p) {
  return weft::group_norm(p.gamma, p.beta, {.num_groups = static_cast<int>(p.channels())}) |
         weft::gelu();
}

/// As in the original model: padding enters the statistics, and so changes a clip's result.
inline auto first_layer(const weft::tensor<float, 2>& audio, const parameters& p) {
  return convolve(audio, p) | activate(p);
}

/// Gives each clip the result that it would have alone, followed by zeros.
inline auto first_layer(const weft::tensor<float, 2>& audio, const weft::tensor<double, 1>& lengths,
                        const parameters& p) {
  // Lengths truncate, so this counts the windows that lie wholly inside each clip.
  const auto frames = weft::maximum((lengths - p.kernel()) / stride + 1, 0);
  return convolve(audio, p) | weft::ragged(frames, 2) | activate(p);
}

}  // namespace wav2vec2
