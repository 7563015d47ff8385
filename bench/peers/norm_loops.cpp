// Hand-written group norms, one for each layout. Each takes its statistics in a single read, as
// sums of differences from the group's first element.
#include "peers/loops.hpp"
#include "peers/parallel.hpp"

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

namespace bench::loops {
namespace {

using Eigen::ArrayXf;

constexpr auto eps = static_cast<float>(norm_problem::eps);

/// Sums are kept in float for this many terms, then added up in double.
constexpr index_t float_run = 4096;

/// Sums of differences from some origin, and of their squares.
struct sums {
  double first = 0, second = 0;

  float mean(index_t count) const { return static_cast<float>(first / static_cast<double>(count)); }
  float inverse_deviation(index_t count) const {
    const auto n = static_cast<double>(count);
    return static_cast<float>(1 / std::sqrt(std::max(second - first * first / n, 0.0) / n + eps));
  }
};

sums sum_differences(const float* x, index_t count) {
  constexpr int block = 64;  // Several vectors, to hide the latency of the additions
  using lanes = Eigen::Array<float, block, 1>;
  sums total;
  index_t i = 0;
  while (i + block <= count) {
    lanes first = lanes::Zero(), second = lanes::Zero();
    for (const index_t stop = std::min(i + float_run, count); i + block <= stop; i += block) {
      const lanes difference = lanes::Map(x + i) - x[0];
      first += difference;
      second += difference.square();
    }
    total.first += first.sum();
    total.second += second.sum();
  }
  const auto rest = ArrayXf::Map(x + i, count - i) - x[0];
  return {total.first + rest.sum(), total.second + rest.square().sum()};
}

/// In whichever form this version of Eigen runs faster.
template <class Values>
auto silu(const Values& y) {
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
  return 0.5F * y * (1 + (0.5F * y).tanh());
#else
  return y / (1 + (-y).exp());
#endif
}

template <class Values>
void store_activated(activation after, const Values& y, float* to) {
  auto out = ArrayXf::Map(to, y.size());
  switch (after) {
    case activation::none: out = y; break;
    case activation::silu: out = silu(y); break;
    case activation::gelu: out = 0.5F * y * (1 + (y * std::sqrt(0.5F)).erf()); break;
  }
}

using row_source = std::function<const float*(index_t row)>;

/// Each row is a token. Common group widths are compiled in, as for a known model.
template <int Width>
void normalize_tokens(norm_problem& p, const row_source& source, index_t begin, index_t end,
                      float* scratch) {
  using group = Eigen::Array<float, Width, 1>;
  const index_t groups = p.layout.groups, channels = p.layout.channels, width = p.layout.width();
  const float share = 1 / static_cast<float>(width);
  auto mean = ArrayXf::Map(scratch, groups), factor = ArrayXf::Map(scratch + groups, groups);
  const float* x = nullptr;
  for (index_t row = begin; row < end; ++row) {
    float* y = &p.out[row * channels];
    if (!p.mask->live(row)) {
      std::fill_n(y, channels, 0.0F);
      continue;
    }
    x = row == begin || row % p.mask->steps == 0 ? source(row) : x + channels;
    for (index_t g = 0; g < groups; ++g) {
      const auto difference = group::Map(x + g * width, width) - x[g * width];
      const float shift = difference.sum() * share;
      mean[g] = x[g * width] + shift;
      factor[g] = difference.square().sum() * share - shift * shift;
    }
#pragma omp simd
    for (index_t g = 0; g < groups; ++g) factor[g] = 1 / std::sqrt(factor[g] + eps);
    for (index_t g = 0, c = 0; g < groups; ++g, c += width) {
      group::Map(y + c, width) =
          (group::Map(x + c, width) - mean[g]) * factor[g] * group::Map(&p.gamma[c], width) +
          group::Map(&p.beta[c], width);
    }
  }
}

/// Channels first: a group is contiguous, and is still in cache when it is read again.
void normalize_planes(norm_problem& p, index_t group) {
  const index_t positions = p.layout.positions, width = p.layout.width();
  const index_t first = group * width, count = width * positions;
  const auto live = [&](index_t plane) { return !p.mask || p.mask->live(plane); };
  if (!live(first)) return void(std::fill_n(&p.out[first * positions], count, 0.0F));

  const sums total = sum_differences(p.source + first * positions, count);
  const float mean = p.source[first * positions] + total.mean(count);
  const float factor = total.inverse_deviation(count);
  for (index_t plane = first; plane < first + width; ++plane) {
    const index_t c = plane % p.layout.channels;
    const auto x = ArrayXf::Map(p.source + plane * positions, positions);
    float* y = &p.out[plane * positions];
    if (live(plane)) {
      store_activated(p.after, (x - mean) * (factor * p.gamma[c]) + p.beta[c], y);
    } else {
      std::fill_n(y, positions, 0.0F);
    }
  }
}

/// Channels last: sums are taken by channel down the rows, then gathered into groups.
void normalize_columns(norm_problem& p, index_t sample, index_t first_group, index_t groups) {
  const index_t positions = p.layout.positions, stride = p.layout.channels;
  const index_t width = p.layout.width(), n = groups * width, channel = first_group * width;
  const index_t start = sample * positions * stride + channel;
  const auto row = [&](index_t i) { return ArrayXf::Map(p.source + start + i * stride, n); };

  ArrayXf mean(n), factor(n), first = ArrayXf::Zero(n), second = ArrayXf::Zero(n);
  for (index_t c = 0; c < n; c += width) mean.segment(c, width) = row(0)[c];
  for (index_t i = 0; i < positions; ++i) {
    const float* x = row(i).data();
#pragma omp simd
    for (index_t c = 0; c < n; ++c) {
      const float difference = x[c] - mean[c];
      first[c] += difference;
      second[c] += difference * difference;
    }
  }
  for (index_t c = 0; c < n; c += width) {
    const sums total{first.segment(c, width).sum(), second.segment(c, width).sum()};
    mean.segment(c, width) += total.mean(width * positions);
    factor.segment(c, width) = total.inverse_deviation(width * positions);
  }
  factor *= ArrayXf::Map(&p.gamma[channel], n);
  const ArrayXf offset = ArrayXf::Map(&p.beta[channel], n) - mean * factor;
  for (index_t i = 0; i < positions; ++i) {
    store_activated(p.after, row(i) * factor + offset, &p.out[start + i * stride]);
  }
}

job by_columns(norm_problem& p, int threads) {
  const index_t samples = p.layout.samples, groups = p.layout.groups;
  const index_t parts = std::min((threads + samples - 1) / samples, groups);
  return {[=, &p] {
    in_turns(samples * parts, threads, [&](index_t i, int) {
      const index_t begin = groups * (i % parts) / parts, end = groups * (i % parts + 1) / parts;
      normalize_columns(p, i / parts, begin, end - begin);
    });
  }};
}

}  // namespace

job normalize_rows(norm_problem& p, int threads, row_source source) {
  const index_t width = p.layout.width();
  const auto kernel = width == 8    ? normalize_tokens<8>
                      : width == 16 ? normalize_tokens<16>
                      : width == 32 ? normalize_tokens<32>
                      : width == 64 ? normalize_tokens<64>
                                    : normalize_tokens<Eigen::Dynamic>;
  constexpr index_t rows_per_turn = 128;
  const index_t rows = p.layout.samples;
  const index_t scratch_size = 2 * p.layout.groups + 32;  // Threads share no cache line.
  const auto scratch = std::make_shared<buffer<float>>(threads * scratch_size);
  return {[=, &p, source = std::move(source)] {
    in_turns((rows + rows_per_turn - 1) / rows_per_turn, threads, [&](index_t turn, int thread) {
      const index_t begin = turn * rows_per_turn;
      kernel(p, source, begin, std::min(begin + rows_per_turn, rows),
             &(*scratch)[thread * scratch_size]);
    });
  }};
}

job normalize(norm_problem& p, int threads) {
  threads = threads_for(p.out.size(), threads);
  const bool masks_samples = p.mask && p.mask->batch() * p.mask->steps == p.layout.samples;
  if (p.layout.positions == 1 && masks_samples && p.after == activation::none)
    return normalize_rows(p, threads,
                          [&p](index_t row) { return p.source + row * p.layout.channels; });
  if (p.layout.channels_last) return by_columns(p, threads);
  return {[&p, threads] {
    in_turns(p.layout.samples * p.layout.groups, threads,
             [&](index_t group, int) { normalize_planes(p, group); });
  }};
}

}  // namespace bench::loops
