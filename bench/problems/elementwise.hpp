// Elementwise work, which a plain loop does in one pass.
#pragma once

#include "harness/problem.hpp"

namespace bench {

struct array_size {
  index_t size;

  array_size small() const { return {few(size, 1 << 16)}; }
};

/// `out = Formula(a, b, c)`. The formula also takes doubles.
template <auto Formula>
struct three_arrays : array_problem<float> {
  using spec = array_size;

  explicit three_arrays(const spec& s)
      : array_problem(s.size), a(s.size, {1}), b(s.size, {2}), c(s.size, {3}) {}

  expectation expected(index_t i) override {
    return {Formula(double{a[i]}, double{b[i]}, double{c[i]})};
  }

  const buffer<float> a, b, c;
};

struct six_ops {
  template <class T>
  T operator()(T a, T b, T c) const {
    return std::max(a * b + c, T{0}) * (a - b) + T{0.5};
  }
};

/// It reads three arrays seven times.
struct polynomial {
  auto operator()(const auto& a, const auto& b, const auto& c) const {
    return (a * b + c) * a - b * c + a;
  }
};

using elementwise = three_arrays<six_ops{}>;
using repeated_leaves = three_arrays<polynomial{}>;

/// Adam's three updates, in place.
struct adam : problem {
  using spec = array_size;
  static constexpr float beta1 = 0.9F, beta2 = 0.999F, rate = 1e-3F, epsilon = 1e-8F;

  explicit adam(const spec& s) : g(s.size, {1, 0.5, 1}), m(s.size), v(s.size), w(s.size) {}

  void check(const action& run) override {
    constexpr noise old_m{2}, old_v{3, 0.5, 1}, old_w{4, 1e-3};
    m.fill(old_m);
    v.fill(old_v);
    w.fill(old_w);
    run();
    for (const index_t i : sample_indices(g.size(), 2048)) {
      const double new_m = beta1 * old_m(i) + (1 - beta1) * g[i];
      const double new_v = beta2 * old_v(i) + (1 - beta2) * g[i] * g[i];
      require_close("m", i, m[i], {new_m}, 1e-6);
      require_close("v", i, v[i], {new_v}, 1e-6);
      require_close("w", i, w[i], {old_w(i) - rate * new_m / (std::sqrt(new_v) + epsilon), rate},
                    1e-6);
    }
  }

  const buffer<float> g;
  buffer<float> m, v, w;
};

/// `sum((a - b) * (a - b))` beside `sum(abs(a - b))`.
struct two_distances : problem {
  using spec = array_size;

  explicit two_distances(const spec& s) : a(s.size, {1}), b(s.size, {2}) {}

  void check(const action& run) override {
    squares = magnitudes = std::numeric_limits<float>::quiet_NaN();
    run();
    double exact_squares = 0, exact_magnitudes = 0;
    for (index_t i = 0; i < a.size(); ++i) {
      const double distance = double{a[i]} - b[i];
      exact_squares += distance * distance;
      exact_magnitudes += std::abs(distance);
    }
    // Loose enough for a loop that sums in float.
    require_close("squares", 0, squares, {exact_squares}, 1e-3);
    require_close("magnitudes", 0, magnitudes, {exact_magnitudes}, 1e-3);
  }

  const buffer<float> a, b;
  float squares = 0, magnitudes = 0;
};

}  // namespace bench
