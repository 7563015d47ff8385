// AdamW with one Eigen statement per formula. Threads take whole tensors, so the later statements
// find their operands in cache. Tensor is used because it converts half precision in vectors.

// Eigen 3.4 overlooks the half-precision conversion instructions under g++.
#ifdef __F16C__
#define EIGEN_HAS_FP16_C
#endif

#include "harness/suite.hpp"
#include "peers/eigen_tensor.hpp"
#include "peers/parallel.hpp"
#include "problems/optimizer.hpp"

#include <numeric>

namespace bench::eigen {
namespace {

auto flat(buffer<float>& values) { return map(values.data(), values.size()); }
auto flat(buffer<weft::float16>& values) {
  return map(reinterpret_cast<Eigen::half*>(values.data()), values.size());
}

auto as_float(const buffer<float>& values) { return map(values.data(), values.size()); }
auto as_float(const buffer<weft::float16>& values) {
  return map(reinterpret_cast<const Eigen::half*>(values.data()), values.size()).cast<float>();
}

constexpr float narrow(double value) { return static_cast<float>(value); }

template <class Values>
float total(const Values& values) {
  const Eigen::TensorFixedSize<float, Eigen::Sizes<>, Eigen::RowMajor> sum = values.sum();
  return sum();
}

template <class Parameter>
void update(Parameter& p, const adamw_settings::scalars& now) {
  using namespace adamw_settings;
  const auto g = as_float(p.gradient) * now.clip;
  auto m = flat(p.m), v = flat(p.v), w = flat(p.w);
  m = m * narrow(beta1) + g * narrow(1 - beta1);
  v = v * narrow(beta2) + g.square() * narrow(1 - beta2);
  w = w * narrow(1 - rate * decay) -
      m * now.step_size / (v.sqrt() * now.correction + narrow(epsilon));
  flat(p.half_w) = w.template cast<Eigen::half>();
}

template <class Gradient>
job step(adamw<Gradient>& p, int threads) {
  return {[&p, threads, squares = std::vector<double>(p.parameters.size())]() mutable {
    const index_t count = std::ssize(p.parameters);
    in_turns(count, threads, [&](index_t i, int) {
      const auto g = as_float(p.gradients.begin()[i]);
      // Times zero, only an infinity or NaN is not zero. Eigen's isfinite is not vectorized.
      const bool finite = total(g * 0.0F) == 0;
      squares.begin()[i] = finite ? total(g.square()) : std::nan("");
    });
    const double norm = std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
    if (std::isnan(norm)) return;
    const adamw_settings::scalars now(norm);
    in_turns(count, threads, [&](index_t i, int) { update(p.parameters.begin()[i], now); });
  }};
}

const entry<adamw<float>> float_entry("eigen", step<float>);
const entry<adamw<weft::float16>> half_entry("eigen", step<weft::float16>);

}  // namespace
}  // namespace bench::eigen
