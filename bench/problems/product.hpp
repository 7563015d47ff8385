// Matrix products: the description that peers work from, and the problems that are little more.
#pragma once

#include "harness/problem.hpp"

namespace bench {

/// `c[s] = op(a[s]) * op(b[s])` on dense row-major matrices, with `c[s]` of m rows and n columns.
template <class T>
struct product {
  const T* a;
  const T* b;
  T* c;
  index_t m, n, k;
  index_t batch = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  bool shared_a = false;    ///< One matrix serves the whole batch
  bool shared_b = false;    ///< Likewise
  bool constant_b = false;  ///< `b` may be packed before the timing

  const T* a_of(index_t s) const { return a + (shared_a ? 0 : s * m * k); }
  const T* b_of(index_t s) const { return b + (shared_b ? 0 : s * k * n); }
  T* c_of(index_t s) const { return c + s * m * n; }

  /// The same product with the batch stacked into the rows, where the layout allows.
  product stacked() const {
    product result = *this;
    if (shared_b && !shared_a && !transpose_a) result.m *= std::exchange(result.batch, 1);
    return result;
  }

  /// What `c[i]` should be.
  double exact(index_t i) const {
    const index_t s = i / (m * n), row = i / n % m, column = i % n;
    double sum = 0;
    for (index_t j = 0; j < k; ++j) {
      sum += double{a_of(s)[transpose_a ? j * m + row : row * k + j]} *
             double{b_of(s)[transpose_b ? column * k + j : j * n + column]};
    }
    return sum;
  }
};

/// Weights that give a sum over `k` inputs from `noise` a variance of one.
inline noise weight_noise(index_t k) { return {100, 3 / std::sqrt(static_cast<double>(k))}; }

/// One product. Neither operand is constant, so nobody packs ahead.
template <class T>
struct plain_gemm : array_problem<T> {
  struct spec {
    index_t m, n, k;
    bool transpose_a = false;
    bool transpose_b = false;

    spec small() const { return {few(m), few(n), few(k), transpose_a, transpose_b}; }
  };

  explicit plain_gemm(const spec& s)
      : array_problem<T>(s.m * s.n),
        a(s.m * s.k, {1}),
        b(s.k * s.n, weight_noise(s.k)),
        gemm{.a = a.data(),
             .b = b.data(),
             .c = this->out.data(),
             .m = s.m,
             .n = s.n,
             .k = s.k,
             .transpose_a = s.transpose_a,
             .transpose_b = s.transpose_b} {}

  expectation expected(index_t i) override { return {gemm.exact(i)}; }

  const buffer<T> a, b;
  const product<T> gemm;
};

/// A ResNet block's tail, channels last: constant weights, inference batch norm, residual, relu.
struct resnet_tail : array_problem<float> {
  struct spec {
    index_t rows, inputs, channels;

    spec small() const { return {few(rows), few(inputs), few(channels)}; }
  };
  static constexpr double epsilon = 1e-5;

  explicit resnet_tail(const spec& s)
      : array_problem(s.rows * s.channels),
        x(s.rows * s.inputs, {1}),
        w(s.inputs * s.channels, weight_noise(s.inputs)),
        residual(out.size(), {2}),
        scale(s.channels, {3, 0.5, 1}),
        bias(s.channels, {4}),
        mean(s.channels, {5}),
        variance(s.channels, {6, 0.5, 1}),
        gemm{.a = x.data(),
             .b = w.data(),
             .c = out.data(),
             .m = s.rows,
             .n = s.channels,
             .k = s.inputs,
             .constant_b = true} {}

  expectation expected(index_t i) override {
    const index_t c = i % gemm.n;
    const double normal = (gemm.exact(i) - mean[c]) / std::sqrt(variance[c] + epsilon);
    return {std::max(normal * scale[c] + bias[c] + residual[i], 0.0)};
  }

  const buffer<float> x, w, residual, scale, bias, mean, variance;
  const product<float> gemm;
};

}  // namespace bench
