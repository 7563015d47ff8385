// Work on the list of a transformer's gradients, stored as `Gradient`: float or float16.
#pragma once

#include "harness/problem.hpp"

#include <weft/half.hpp>

#include <stdexcept>

namespace bench {

/// Sixteen tensors a layer: six large matrices and ten short vectors.
struct model_spec {
  index_t layers, width;

  model_spec small() const { return {few(layers, 2), few(width)}; }
};

template <class Gradient>
class gradient_problem : public problem {
 public:
  using spec = model_spec;

  std::vector<buffer<Gradient>> gradients;

 protected:
  explicit gradient_problem(const spec& s) {
    const index_t d = s.width;
    for (index_t layer = 0; layer < s.layers; ++layer) {
      for (const index_t size :
           {d * d, d, d * d, d, d * d, d, d * d, d, d, d, 4 * d * d, 4 * d, 4 * d * d, d, d, d}) {
        gradients.emplace_back(size, noise{std::ssize(gradients)});
      }
    }
  }

  /// Calls `run` while the last element of one gradient is infinite.
  void run_with_overflow(const action& run, std::size_t which) {
    Gradient& element = gradients[which][gradients[which].size() - 1];
    const Gradient saved = std::exchange(element, std::numeric_limits<float>::infinity());
    run();
    element = saved;
  }
};

/// Sets `finite` to whether every gradient is.
template <class Gradient>
struct finite_check : gradient_problem<Gradient> {
  explicit finite_check(const model_spec& s) : gradient_problem<Gradient>(s) {}

  void check(const action& run) override {
    for (const std::size_t which : {std::size_t{0}, this->gradients.size() - 1}) {
      finite = true;
      this->run_with_overflow(run, which);
      if (finite) throw std::runtime_error("an infinity was missed");
    }
    run();
    if (!finite) throw std::runtime_error("finite gradients were refused");
  }

  bool finite = false;
};

/// AdamW's settings, at a fixed step so that every call does the same sums.
namespace adamw_settings {

inline constexpr double rate = 1e-2, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, decay = 0.1;
inline constexpr double max_norm = 100;
inline constexpr int step = 10;

/// What the host works out between the check and the update.
struct scalars {
  explicit scalars(double norm)
      : clip(static_cast<float>(std::min(1.0, max_norm / norm))),
        step_size(static_cast<float>(rate / (1 - std::pow(beta1, step)))),
        correction(static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, step)))) {}

  float clip, step_size, correction;
};

}  // namespace adamw_settings

/// Unless a gradient overflowed: clip by the global norm, then update both moments, the weights
/// and their half-precision copy.
template <class Gradient>
class adamw : public gradient_problem<Gradient> {
 public:
  struct parameter {
    const buffer<Gradient>& gradient;
    buffer<float> m, v, w;
    buffer<weft::float16> half_w;
  };

  explicit adamw(const model_spec& s) : gradient_problem<Gradient>(s) {
    for (const buffer<Gradient>& gradient : this->gradients) {
      const index_t size = gradient.size();
      parameters.push_back({gradient, buffer<float>(size), buffer<float>(size), buffer<float>(size),
                            buffer<weft::float16>(size)});
      for (index_t i = 0; i < size; ++i) squares_ += std::pow(double{gradient[i]}, 2);
    }
  }

  void check(const action& run) override {
    for (parameter& p : parameters) {
      p.m.fill(first_m);
      p.v.fill(first_v);
      p.w.fill(first_w);
      std::fill_n(p.half_w.data(), p.half_w.size(), weft::float16{});
    }
    this->run_with_overflow(run, parameters.size() / 2);  // This step must change nothing.
    run();
    for (const parameter& p : parameters) {
      for (const index_t i : sample_indices(p.w.size(), 64)) check_element(p, i);
    }
  }

  std::vector<parameter> parameters;

 private:
  static constexpr noise first_m{1001, 0.01}, first_v{1002, 1e-5, 2e-5}, first_w{1003};

  void check_element(const parameter& p, index_t i) const {
    using namespace adamw_settings;
    const double g = double{p.gradient[i]} * std::min(1.0, max_norm / std::sqrt(squares_));
    const double m = beta1 * first_m(i) + (1 - beta1) * g;
    const double v = beta2 * first_v(i) + (1 - beta2) * g * g;
    const double m_hat = m / (1 - std::pow(beta1, step)), v_hat = v / (1 - std::pow(beta2, step));
    const double w = first_w(i) * (1 - rate * decay) - rate * m_hat / (std::sqrt(v_hat) + epsilon);
    require_close("m", i, p.m[i], {m, first_m.radius}, 1e-5);
    require_close("v", i, p.v[i], {v, first_v.radius}, 1e-5);
    require_close("w", i, p.w[i], {w, rate}, 1e-5);
    require_close("half_w", i, p.half_w[i], {w, rate}, 0x1p-11);
  }

  double squares_ = 0;
};

}  // namespace bench
