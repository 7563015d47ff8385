// The problems built round a group norm.
#pragma once

#include "problems/padding.hpp"
#include "problems/product.hpp"

#include <map>
#include <numbers>

namespace bench {

enum class activation { none, silu, gelu };

struct norm_layout {
  index_t samples, channels, positions, groups;
  bool channels_last = false;  ///< [samples, positions, channels], not [samples, channels, ...]

  index_t width() const { return channels / groups; }
  index_t size() const { return samples * channels * positions; }
};

/// `out = mask(activation(group_norm(source)))`, with gamma and beta per channel.
class norm_problem : public array_problem<float> {
 public:
  static constexpr double eps = 1e-5;

  const norm_layout layout;
  const activation after;
  const buffer<float> gamma, beta;
  const float* source = out.data();  ///< Peers normalise a product in place
  const padding* mask = nullptr;     ///< Over the leading axes of `out`

 protected:
  norm_problem(const norm_layout& shape, activation function)
      : array_problem(shape.size()),
        layout(shape),
        after(function),
        gamma(shape.channels, {11, 0.5, 1}),
        beta(shape.channels, {12}) {}

 private:
  struct moments {
    double mean, deviation;
  };

  /// What the norm should be given at `i`.
  virtual double exact_input(index_t i) const = 0;

  expectation expected(index_t i) final {
    if (mask && !mask->live(i / (out.size() / (mask->batch() * mask->steps)))) return {0, 0};
    const index_t channel = (layout.channels_last ? i : i / layout.positions) % layout.channels;
    const std::pair group{i / (layout.channels * layout.positions), channel / layout.width()};
    if (!known_.contains(group)) known_[group] = measure(group.first, group.second);
    const auto [mean, deviation] = known_[group];
    const double y = (exact_input(i) - mean) / deviation * gamma[channel] + beta[channel];
    // Dividing by a small deviation magnifies the rounding of the input.
    return {activate(y), std::max(1.0, 1 / deviation)};
  }

  double activate(double y) const {
    if (after == activation::silu) return y / (1 + std::exp(-y));
    if (after == activation::gelu) return y * (1 + std::erf(y / std::numbers::sqrt2)) / 2;
    return y;
  }

  moments measure(index_t sample, index_t group) const {
    const auto [samples, channels, positions, groups, channels_last] = layout;
    std::vector<double> values;
    for (index_t c = group * layout.width(); c < (group + 1) * layout.width(); ++c) {
      for (index_t p = 0; p < positions; ++p) {
        const index_t offset = channels_last ? p * channels + c : c * positions + p;
        values.push_back(exact_input(sample * channels * positions + offset));
      }
    }
    const auto count = static_cast<double>(values.size());
    double mean = 0, variance = 0;
    for (const double value : values) mean += value / count;
    for (const double value : values) variance += (value - mean) * (value - mean) / count;
    return {mean, std::sqrt(variance + eps)};
  }

  std::map<std::pair<index_t, index_t>, moments> known_;
};

/// The main pipeline: [batch, steps, inputs] by constant weights, a norm of each token, a mask.
struct token_norm : norm_problem {
  struct spec {
    index_t batch, steps, inputs, channels, groups;
    bool padded = true;
    bool transpose_a = false;
    bool transpose_b = false;
    bool one_shot = false;  ///< weft builds and evaluates the tree in every call, with no plan

    spec small() const {
      return {few(batch, 2), few(steps),  few(inputs), channels, groups,
              padded,        transpose_a, transpose_b, one_shot};
    }
  };

  explicit token_norm(const spec& s)
      : norm_problem({s.batch * s.steps, s.channels, 1, s.groups}, activation::none),
        one_shot(s.one_shot),
        x(s.batch * s.steps * s.inputs, {1}),
        w(s.inputs * s.channels, weight_noise(s.inputs)),
        sequences(s.batch, s.steps, s.padded),
        gemm{.a = x.data(),
             .b = w.data(),
             .c = out.data(),
             .m = s.steps,
             .n = s.channels,
             .k = s.inputs,
             .batch = s.batch,
             .transpose_a = s.transpose_a,
             .transpose_b = s.transpose_b,
             .shared_b = true,
             .constant_b = true} {
    mask = &sequences;
  }

  double exact_input(index_t i) const override { return gemm.exact(i); }

  const bool one_shot;
  const buffer<float> x, w;
  const padding sequences;
  const product<float> gemm;
};

/// The same, for peers that know the lengths beforehand and leave the padding out of the product.
struct token_norm_live : token_norm {
  using token_norm::token_norm;
};

/// A batched product of [batch, channels, positions], then a norm and a mask, both on axis 1.
struct channel_norm : norm_problem {
  struct spec {
    index_t batch, channels, inputs, positions, groups;
    bool transpose_a = false;
    bool transpose_b = false;

    spec small() const {
      return {few(batch, 2), channels,    few(inputs), few(positions),
              groups,        transpose_a, transpose_b};
    }
  };

  explicit channel_norm(const spec& s)
      : norm_problem({s.batch, s.channels, s.positions, s.groups}, activation::none),
        a(s.batch * s.channels * s.inputs, {1}),
        b(s.batch * s.inputs * s.positions, weight_noise(s.inputs)),
        sequences(s.batch, s.channels, true),
        gemm{.a = a.data(),
             .b = b.data(),
             .c = out.data(),
             .m = s.channels,
             .n = s.positions,
             .k = s.inputs,
             .batch = s.batch,
             .transpose_a = s.transpose_a,
             .transpose_b = s.transpose_b} {
    mask = &sequences;
  }

  double exact_input(index_t i) const override { return gemm.exact(i); }

  const buffer<float> a, b;
  const padding sequences;
  const product<float> gemm;
};

/// A diffusion U-Net's group norm and SiLU, on square images.
struct norm_silu : norm_problem {
  struct spec {
    index_t batch, channels, side, groups;
    bool channels_last = false;

    spec small() const { return {few(batch, 2), channels, few(side, 8), groups, channels_last}; }
  };

  explicit norm_silu(const spec& s)
      : norm_problem({s.batch, s.channels, s.side * s.side, s.groups, s.channels_last},
                     activation::silu),
        side(s.side),
        x(out.size(), {1, 3, 0.5}) {
    source = x.data();
  }

  double exact_input(index_t i) const override { return x[i]; }

  const index_t side;
  const buffer<float> x;
};

/// wav2vec2's first layer: a strided convolution of audio, a norm of each channel, GELU.
struct conv_norm_gelu : norm_problem {
  struct spec {
    index_t batch, length, channels;
    index_t kernel = 10;
    index_t stride = 5;

    spec small() const { return {few(batch, 2), few(length, 1000), few(channels), kernel, stride}; }
  };

  explicit conv_norm_gelu(const spec& s)
      : norm_problem({s.batch, s.channels, (s.length - s.kernel) / s.stride + 1, s.channels},
                     activation::gelu),
        length(s.length),
        kernel(s.kernel),
        stride(s.stride),
        audio(s.batch * s.length, {1}),
        w(s.channels * s.kernel, weight_noise(s.kernel)) {}

  double exact_input(index_t i) const override {
    const index_t row = i / layout.positions;
    const index_t start = row / layout.channels * length + i % layout.positions * stride;
    double sum = 0;
    for (index_t j = 0; j < kernel; ++j) {
      sum += double{w[row % layout.channels * kernel + j]} * audio[start + j];
    }
    return sum;
  }

  /// The convolution as a product with the audio unfolded to [batch, kernel, positions].
  product<float> gemm(const float* unfolded) {
    return {.a = w.data(),
            .b = unfolded,
            .c = out.data(),
            .m = layout.channels,
            .n = layout.positions,
            .k = kernel,
            .batch = layout.samples,
            .shared_a = true};
  }

  const index_t length, kernel, stride;
  const buffer<float> audio, w;
};

}  // namespace bench
