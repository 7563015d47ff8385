// The contenders that are one plain loop.
#include "peers/parallel.hpp"
#include "problems/elementwise.hpp"

#include "harness/suite.hpp"

namespace bench {
namespace {

template <auto Formula>
job one_result(three_arrays<Formula>& p, int threads) {
  return {[&p, threads = threads_for(p.out.size(), threads)] {
    in_shares(p.out.size(), threads, [&](index_t begin, index_t end) {
      const float *a = p.a.data(), *b = p.b.data(), *c = p.c.data();
      float* out = p.out.data();
#pragma omp simd
      for (index_t i = begin; i < end; ++i) out[i] = Formula(a[i], b[i], c[i]);
    });
  }};
}

job adam_step(adam& p, int threads) {
  return {[&p, threads = threads_for(p.g.size(), threads)] {
    in_shares(p.g.size(), threads, [&](index_t begin, index_t end) {
      const float* g = p.g.data();
      float *m = p.m.data(), *v = p.v.data(), *w = p.w.data();
#pragma omp simd
      for (index_t i = begin; i < end; ++i) {
        const float new_m = p.beta1 * m[i] + (1 - p.beta1) * g[i];
        const float new_v = p.beta2 * v[i] + (1 - p.beta2) * g[i] * g[i];
        m[i] = new_m;
        v[i] = new_v;
        w[i] -= p.rate * new_m / (std::sqrt(new_v) + p.epsilon);
      }
    });
  }};
}

/// Keeps its running sums as `Total`.
template <class Total>
job distances(two_distances& p, int threads) {
  return {[&p, threads = threads_for(p.a.size(), threads)] {
    Total all_squares = 0, all_magnitudes = 0;
    in_shares(p.a.size(), threads, [&](index_t begin, index_t end) {
      const float *a = p.a.data(), *b = p.b.data();
      Total squares = 0, magnitudes = 0;
#pragma omp simd reduction(+ : squares, magnitudes)
      for (index_t i = begin; i < end; ++i) {
        const float distance = a[i] - b[i];
        squares += distance * distance;
        magnitudes += std::abs(distance);
      }
#pragma omp atomic
      all_squares += squares;
#pragma omp atomic
      all_magnitudes += magnitudes;
    });
    p.squares = static_cast<float>(all_squares);
    p.magnitudes = static_cast<float>(all_magnitudes);
  }};
}

const entry<elementwise> elementwise_entry("loop", one_result<six_ops{}>);
const entry<repeated_leaves> repeating_entry("loop", one_result<polynomial{}>);
const entry<adam> adam_entry("loop", adam_step);
const entry<two_distances> float_entry("loop", distances<float>);
const entry<two_distances> double_entry("loop_in_double", distances<double>);

}  // namespace
}  // namespace bench
