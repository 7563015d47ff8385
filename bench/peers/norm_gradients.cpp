// Hand-written passes through a group norm. The forward one keeps each group's statistics for the
// backward one, as a training framework's does.
#include "peers/loops.hpp"
#include "peers/parallel.hpp"

#include <Eigen/Core>

namespace bench::loops {
namespace {

using Eigen::ArrayXf;
using Eigen::ArrayXXf;

constexpr auto eps = static_cast<float>(norm_problem::eps);

/// What the passes over tokens keep. Each thread sums the gradients of gamma and beta in a column.
struct token_state {
  ArrayXXf mean, factor;  ///< [groups, rows]
  ArrayXXf by_gamma, by_beta;
};

template <int Width>
void tokens_forward(token_norm_backward& p, const float* h, token_state& kept, index_t row) {
  using group = Eigen::Array<float, Width, 1>;
  const index_t channels = p.shape[2], width = channels / p.groups;
  float* y = &p.y[row * channels];
  if (!p.sequences.live(row)) return void(std::fill_n(y, channels, 0.0F));
  h += row * channels;
  auto mean = kept.mean.col(row), factor = kept.factor.col(row);
  const float share = 1 / static_cast<float>(width);
  for (index_t g = 0; g < p.groups; ++g) {
    const auto difference = group::Map(h + g * width, width) - h[g * width];
    const float shift = difference.sum() * share;
    mean[g] = h[g * width] + shift;
    factor[g] = difference.square().sum() * share - shift * shift;
  }
  factor = (factor + eps).sqrt().inverse();
  for (index_t g = 0, c = 0; g < p.groups; ++g, c += width) {
    group::Map(y + c, width) =
        (group::Map(h + c, width) - mean[g]) * factor[g] * group::Map(&p.gamma.value[c], width) +
        group::Map(&p.beta.value[c], width);
  }
}

/// Replaces a row of `h` with the gradient by it.
template <int Width>
void tokens_backward(token_norm_backward& p, float* h, token_state& kept, index_t row, int thread) {
  using group = Eigen::Array<float, Width, 1>;
  const index_t channels = p.shape[2], width = channels / p.groups;
  h += row * channels;
  if (!p.sequences.live(row)) return void(std::fill_n(h, channels, 0.0F));
  for (index_t g = 0, c = 0; g < p.groups; ++g, c += width) {
    const float factor = kept.factor(g, row);
    const auto dy = group::Map(&p.dy[row * channels + c], width);
    const auto scaled = dy * group::Map(&p.gamma.value[c], width);
    auto unit = group::Map(h + c, width);
    unit = (unit - kept.mean(g, row)) * factor;
    group::Map(&kept.by_gamma(c, thread), width) += dy * unit;
    group::Map(&kept.by_beta(c, thread), width) += dy;
    const float along = (scaled * unit).mean(), level = scaled.mean();
    unit = (scaled - level - unit * along) * factor;
  }
}

template <int Width>
job tokens_both_ways(token_norm_backward& p, float* h, int threads) {
  const index_t steps = p.shape[1], rows = p.shape[0] * steps, channels = p.shape[2];
  const auto kept =
      std::make_shared<token_state>(ArrayXXf(p.groups, rows), ArrayXXf(p.groups, rows),
                                    ArrayXXf(channels, threads), ArrayXXf(channels, threads));
  return {[=, &p] {
    in_turns(p.shape[0], threads, [&](index_t b, int) {
      for (index_t t = 0; t < steps; ++t) tokens_forward<Width>(p, h, *kept, b * steps + t);
    });
    kept->by_gamma = kept->by_beta.setZero();
    in_turns(p.shape[0], threads, [&](index_t b, int thread) {
      for (index_t t = 0; t < steps; ++t)
        tokens_backward<Width>(p, h, *kept, b * steps + t, thread);
    });
    ArrayXf::Map(p.gamma.gradient.data(), channels) = kept->by_gamma.rowwise().sum();
    ArrayXf::Map(p.beta.gradient.data(), channels) = kept->by_beta.rowwise().sum();
  }};
}

/// In whichever form this version of Eigen runs faster.
template <class Values>
auto sigmoid(const Values& z) {
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
  return 0.5F + 0.5F * (0.5F * z).tanh();
#else
  return (1 + (-z).exp()).inverse();
#endif
}

/// Both passes through group_norm and silu for some whole groups of one sample. They are taken as
/// lines: the planes of their channels, or with channels last the rows of their positions.
template <bool Last>
class image_part {
 public:
  image_part(norm_silu_backward& p, index_t sample, index_t first_group, index_t groups)
      : p_(p),
        width_(p.layout.width()),
        channel_(first_group * width_),
        count_(groups * width_),
        start_(sample * p.layout.channels * p.layout.positions +
               channel_ * (Last ? 1 : p.layout.positions)),
        gamma_(ArrayXf::Map(&p.gamma.value[channel_], count_)),
        beta_(ArrayXf::Map(&p.beta.value[channel_], count_)),
        mean_(count_),
        by_gamma_(count_),
        by_beta_(count_),
        gate_(Last ? count_ : p.layout.positions) {}

  void forward() {
    for (index_t c = 0; c < count_; ++c)
      mean_[c] = line(p_.x.value, 0).data()[c / width_ * width_ * (Last ? 1 : gate_.size())];
    ArrayXf first = ArrayXf::Zero(count_), second = first;
    for (index_t i = 0; i < lines(); ++i) {
      const auto difference = line(p_.x.value, i) - on(mean_, i);
      add(first, i, difference);
      add(second, i, difference.square());
    }
    const ArrayXf shift = group_means(first);
    mean_ += shift;
    factor_ = (group_means(second) - shift.square() + eps).sqrt().inverse();
    slope_ = factor_ * gamma_;
    offset_ = beta_ - mean_ * slope_;
    for (index_t i = 0; i < lines(); ++i) {
      const auto z = line(p_.x.value, i) * on(slope_, i) + on(offset_, i);
      line(p_.y, i) = z * sigmoid(z);
    }
  }

  void backward() {
    by_gamma_ = by_beta_.setZero();
    for (index_t i = 0; i < lines(); ++i) {
      const auto x = line(p_.x.value, i);
      const auto z = x * on(slope_, i) + on(offset_, i);
      auto by_z = line(p_.x.gradient, i);
      gate_ = sigmoid(z);
      by_z = line(p_.dy, i) * gate_ * (1 + z * (1 - gate_));
      add(by_beta_, i, by_z);
      add(by_gamma_, i, by_z * (x - on(mean_, i)));
    }
    by_gamma_ *= factor_;
    const ArrayXf along = group_means(by_gamma_ * gamma_) * factor_.square();
    const ArrayXf level = group_means(by_beta_ * gamma_) * factor_ - along * mean_;
    for (index_t i = 0; i < lines(); ++i) {
      auto by_x = line(p_.x.gradient, i);
      by_x = by_x * on(slope_, i) - line(p_.x.value, i) * on(along, i) - on(level, i);
    }
  }

  void add_to_gradients() const {
    ArrayXf::Map(&p_.gamma.gradient[channel_], count_) += by_gamma_;
    ArrayXf::Map(&p_.beta.gradient[channel_], count_) += by_beta_;
  }

 private:
  index_t lines() const { return Last ? p_.layout.positions : count_; }

  auto line(auto& values, index_t i) const {
    const index_t stride = Last ? p_.layout.channels : p_.layout.positions;
    return ArrayXf::Map(&values[start_ + i * stride], gate_.size());
  }

  /// A value for each channel, as it meets line `i`.
  static decltype(auto) on(const ArrayXf& by_channel, index_t i) {
    if constexpr (Last) {
      return (by_channel);
    } else {
      return float{by_channel[i]};
    }
  }

  static void add(ArrayXf& by_channel, index_t i, const auto& terms) {
    if constexpr (Last) {
      by_channel += terms;
    } else {
      by_channel[i] += terms.sum();
    }
  }

  /// From a sum for each channel, the mean of its group.
  ArrayXf group_means(ArrayXf sums) const {
    for (index_t c = 0; c < count_; c += width_)
      sums.segment(c, width_) =
          sums.segment(c, width_).mean() / static_cast<float>(p_.layout.positions);
    return sums;
  }

  norm_silu_backward& p_;
  index_t width_, channel_, count_, start_;
  ArrayXf gamma_, beta_, mean_, by_gamma_, by_beta_, gate_, factor_, slope_, offset_;
};

template <bool Last>
job images_both_ways(norm_silu_backward& p, int threads) {
  const index_t samples = p.layout.samples;
  const index_t cuts = Last ? std::min((threads + samples - 1) / samples, p.groups) : p.groups;
  const auto parts = std::make_shared<std::vector<image_part<Last>>>();
  for (index_t i = 0; i < samples * cuts; ++i) {
    const index_t begin = p.groups * (i % cuts) / cuts, end = p.groups * (i % cuts + 1) / cuts;
    parts->emplace_back(p, i / cuts, begin, end - begin);
  }
  return {[=, &p] {
    in_turns(samples * cuts, threads, [&](index_t i, int) { parts->begin()[i].forward(); });
    in_turns(samples * cuts, threads, [&](index_t i, int) { parts->begin()[i].backward(); });
    std::fill_n(p.gamma.gradient.data(), p.layout.channels, 0.0F);
    std::fill_n(p.beta.gradient.data(), p.layout.channels, 0.0F);
    for (const auto& part : *parts) part.add_to_gradients();
  }};
}

const entry<norm_silu_backward> image_entry("loops", [](norm_silu_backward& p, int threads) {
  return (p.layout.channels_last ? images_both_ways<true> : images_both_ways<false>)(p, threads);
});

}  // namespace

job normalize_both_ways(token_norm_backward& p, float* h, int threads) {
  return p.shape[2] / p.groups == 32 ? tokens_both_ways<32>(p, h, threads)
                                     : tokens_both_ways<Eigen::Dynamic>(p, h, threads);
}

}  // namespace bench::loops
