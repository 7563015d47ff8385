// The pipelines in Eigen Tensor. Reductions are stored, or broadcasting would repeat them, and axes
// are given at compile time, which Eigen needs to pick its vectorized paths.
#include "peers/eigen_tensor.hpp"
#include "peers/loops.hpp"
#include "peers/parallel.hpp"
#include "peers/peers.hpp"
#include "problems/elementwise.hpp"

namespace bench {
namespace eigen {
namespace {

using device = Eigen::ThreadPoolDevice;
using one = Eigen::type2index<1>;

const Eigen::IndexList<Eigen::type2index<0>> down_columns;
const Eigen::IndexList<one> along_rows;

constexpr auto eps = static_cast<float>(norm_problem::eps);

/// One value for each row of a [rows, columns] matrix.
auto per_row(const float* values, index_t rows, index_t columns) {
  Eigen::IndexList<one, index_t> copies;
  copies.set(1, columns);
  return map(values, rows, 1).broadcast(copies);
}

/// One value for each column.
auto per_column(const float* values, index_t rows, index_t columns) {
  Eigen::IndexList<index_t, one> copies;
  copies.set(0, rows);
  return map(values, 1, columns).broadcast(copies);
}

template <class T>
void multiply(const product<T>& whole, const device& cpu) {
  const product<T> p = whole.stacked();
  for (index_t s = 0; s < p.batch; ++s) {
    const auto a = p.transpose_a ? map(p.a_of(s), p.k, p.m) : map(p.a_of(s), p.m, p.k);
    const auto b = p.transpose_b ? map(p.b_of(s), p.n, p.k) : map(p.b_of(s), p.k, p.n);
    contract(a, p.transpose_a ? 0 : 1, b, p.transpose_b ? 1 : 0, map(p.c_of(s), p.m, p.n), cpu);
  }
}

template <class T>
job plain(plain_gemm<T>& p, int threads) {
  return {[&p, team = std::make_shared<workers>(threads)] { multiply(p.gemm, team->device); }};
}

class group_norm {
 public:
  group_norm(norm_problem& p, const device& cpu)
      : p_(p),
        cpu_(cpu),
        mean_(p.layout.samples * p.layout.channels),
        factor_(mean_.size()),
        scale_(mean_.size()),
        offset_(mean_.size()) {}

  void operator()() {
    if (p_.layout.channels_last) {
      for (index_t s = 0; s < p_.layout.samples; ++s) by_columns(s);
    } else {
      measure_rows();
      p_.layout.positions == 1 ? apply_to_rows() : apply_to_planes();
    }
    auto y = map(p_.out.data(), p_.out.size());
    if (p_.after == activation::silu) y.device(cpu_) = y * y.sigmoid();
    if (p_.after == activation::gelu) {
      y.device(cpu_) = y * 0.5F * ((y * std::sqrt(0.5F)).erf() + 1.0F);
    }
  }

 private:
  void measure_rows() {
    const index_t rows = p_.layout.samples * p_.layout.groups, n = p_.out.size() / rows;
    const auto x = map(p_.source, rows, n);
    const float share = 1 / static_cast<float>(n);
    auto mean = map(mean_.data(), rows), factor = map(factor_.data(), rows);
    mean.device(cpu_) = x.sum(along_rows) * share;
    factor.device(cpu_) = (x - per_row(mean.data(), rows, n)).square().sum(along_rows);
    factor.device(cpu_) = (factor * share + eps).rsqrt();
  }

  void apply_to_rows() {
    const index_t samples = p_.layout.samples, channels = p_.layout.channels;
    const index_t rows = samples * p_.layout.groups, n = p_.layout.width();
    map(p_.out.data(), rows, n).device(cpu_) =
        (map(p_.source, rows, n) - per_row(mean_.data(), rows, n)) *
        per_row(factor_.data(), rows, n);
    auto y = map(p_.out.data(), samples, channels);
    y.device(cpu_) = y * per_column(p_.gamma.data(), samples, channels) +
                     per_column(p_.beta.data(), samples, channels);
  }

  /// Merges the groups' statistics with gamma and beta, for the first `count` planes.
  void fold(index_t count) {
    for (index_t i = 0; i < count; ++i) {
      const index_t group = i / p_.layout.width(), channel = i % p_.layout.channels;
      scale_[i] = factor_[group] * p_.gamma[channel];
      offset_[i] = p_.beta[channel] - mean_[group] * scale_[i];
    }
  }

  void apply_to_planes() {
    const index_t rows = scale_.size(), n = p_.layout.positions;
    fold(rows);
    map(p_.out.data(), rows, n).device(cpu_) =
        map(p_.source, rows, n) * per_row(scale_.data(), rows, n) +
        per_row(offset_.data(), rows, n);
  }

  void by_columns(index_t sample) {
    const index_t rows = p_.layout.positions, n = p_.layout.channels;
    const index_t groups = p_.layout.groups, width = p_.layout.width();
    const auto x = map(p_.source + sample * rows * n, rows, n);
    const float share = 1 / static_cast<float>(rows * width);
    auto mean = map(mean_.data(), groups), factor = map(factor_.data(), groups);
    map(offset_.data(), n).device(cpu_) = x.sum(down_columns);
    map(scale_.data(), n).device(cpu_) = x.square().sum(down_columns);
    mean = map(offset_.data(), groups, width).sum(along_rows) * share;
    factor = map(scale_.data(), groups, width).sum(along_rows) * share;
    factor = (factor - mean.square() + eps).rsqrt();
    fold(n);
    map(&p_.out[sample * rows * n], rows, n).device(cpu_) =
        x * per_column(scale_.data(), rows, n) + per_column(offset_.data(), rows, n);
  }

  norm_problem& p_;
  const device& cpu_;
  buffer<float> mean_, factor_, scale_, offset_;
};

job normalize(norm_problem& p, const std::shared_ptr<workers>& team) {
  job result{[team, norm = std::make_shared<group_norm>(p, team->device)] { (*norm)(); }};
  return p.mask ? then(result, loops::zero_padding(p, 1)) : result;
}

job norm_alone(norm_silu& p, int threads) {
  return normalize(p, std::make_shared<workers>(threads));
}

template <class Problem>
job multiply_and_normalize(Problem& p, int threads) {
  const auto team = std::make_shared<workers>(threads);
  return then({[&p, team] { multiply(p.gemm, team->device); }}, normalize(p, team));
}

job convolve_and_normalize(conv_norm_gelu& p, int threads) {
  const auto team = std::make_shared<workers>(threads);
  const auto on_team = [team](const product<float>& gemm, int) -> job {
    return {[team, gemm] { multiply(gemm, team->device); }};
  };
  return then(loops::convolve(p, 1, on_team), normalize(p, team));
}

job tail(resnet_tail& p, int threads) {
  const auto norm = std::make_shared<loops::folded_norm>(p);
  return {[&p, norm, team = std::make_shared<workers>(threads)] {
    const index_t rows = p.gemm.m, n = p.gemm.n;
    multiply(p.gemm, team->device);
    auto y = map(p.out.data(), rows, n);
    y.device(team->device) =
        (y * per_column(norm->factor.data(), rows, n) + per_column(norm->offset.data(), rows, n) +
         map(p.residual.data(), rows, n))
            .cwiseMax(0.0F);
  }};
}

void attend(attention& p, index_t head, float* scratch, const device& cpu) {
  const index_t n = p.shape.steps;
  auto scores = map(scratch, n, n);
  float* row_values = scratch + n * n;
  multiply(p.score(head, scratch), cpu);
  for (float* row = scratch; row != row_values; row += n) {
    std::fill(row + p.live_keys(head), row + n, -std::numeric_limits<float>::infinity());
  }
  map(row_values, n).device(cpu) = scores.maximum(along_rows);
  scores.device(cpu) = ((scores - per_row(row_values, n, n)) * static_cast<float>(p.scale)).exp();
  map(row_values, n).device(cpu) = scores.sum(along_rows).inverse();
  scores.device(cpu) = scores * per_row(row_values, n, n);
  multiply(p.mix(head, scratch), cpu);
}

job head_by_head(attention& p, int threads) {
  const index_t scratch_size = p.shape.steps * (p.shape.steps + 1);
  const auto scratch = std::make_shared<buffer<float>>(threads * scratch_size);
  return {[=, &p, alone = std::make_shared<workers>(1)] {
    in_turns(p.head_count(), threads, [&](index_t head, int thread) {
      attend(p, head, &(*scratch)[thread * scratch_size], alone->device);
    });
  }};
}

job rectified(elementwise& p, int threads) {
  return {[&p, team = std::make_shared<workers>(threads)] {
    const index_t n = p.out.size();
    const auto a = map(p.a.data(), n), b = map(p.b.data(), n), c = map(p.c.data(), n);
    map(p.out.data(), n).device(team->device) = (a * b + c).cwiseMax(0.0F) * (a - b) + 0.5F;
  }};
}

const entry<plain_gemm<float>> float_entry("eigen", plain<float>);
const entry<plain_gemm<double>> double_entry("eigen", plain<double>);
const entry<token_norm> token_entry("eigen", multiply_and_normalize<token_norm>);
const entry<channel_norm> channel_entry("eigen", multiply_and_normalize<channel_norm>);
const entry<norm_silu> norm_entry("eigen", norm_alone);
const entry<conv_norm_gelu> conv_entry("eigen", convolve_and_normalize);
const entry<resnet_tail> tail_entry("eigen", tail);
const entry<attention> attention_entry("eigen", head_by_head);
const entry<elementwise> elementwise_entry("eigen", rectified);

}  // namespace
}  // namespace eigen

std::string eigen_version() {
#ifdef EIGEN_VERSION_STRING
  return EIGEN_VERSION_STRING;
#else
  return std::to_string(EIGEN_WORLD_VERSION) + '.' + std::to_string(EIGEN_MAJOR_VERSION) + '.' +
         std::to_string(EIGEN_MINOR_VERSION);
#endif
}

}  // namespace bench
