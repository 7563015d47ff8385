// The workloads in fixed-size Eigen. A row-major [K, N] matrix is its column-major [N, K].
#include <Eigen/Core>

#include "static/workloads.hpp"

namespace tiny {
namespace {

template <int Rows, int Columns = 1>
using matrix = Eigen::Matrix<float, Rows, Columns>;

template <int Rows, int Columns = 1>
auto given(const float* data) {
  return Eigen::Map<const matrix<Rows, Columns>>(data);
}

/// With `Lazy`, a product is unrolled in place; without, Eigen chooses. Each wins at some sizes.
template <bool Lazy>
struct eigen {
  template <int N, int K>
  static matrix<N> times(const float* w, const float* x) {
    if constexpr (Lazy) {
      return given<N, K>(w).lazyProduct(given<K>(x));
    } else {
      return given<N, K>(w) * given<K>(x);
    }
  }

  template <int H>
  static void gru(const operands& p) {
    Eigen::Map<Eigen::Array<float, H, 1>> h(p.out);
    const Eigen::Array<float, 3 * H, 1> a =
        times<3 * H, H>(p.in[1], p.in[0]) + given<3 * H>(p.in[3]);
    const Eigen::Array<float, 3 * H, 1> b = times<3 * H, H>(p.in[2], p.out) + given<3 * H>(p.in[4]);
    const Eigen::Array<float, 2 * H, 1> gates = (a + b).template head<2 * H>().logistic();
    const Eigen::Array<float, H, 1> fresh =
        (a.template tail<H>() + gates.template head<H>() * b.template tail<H>()).tanh();
    h = fresh + gates.template tail<H>() * (h - fresh);
  }

  template <int H>
  static void lstm(const operands& p) {
    Eigen::Map<Eigen::Array<float, H, 1>> h(p.out), c(p.out + H);
    const Eigen::Array<float, 4 * H, 1> sums =
        times<4 * H, H>(p.in[1], p.in[0]) + times<4 * H, H>(p.in[2], p.out) + given<4 * H>(p.in[3]);
    const Eigen::Array<float, 3 * H, 1> gates = sums.template head<3 * H>().logistic();
    c = gates.template segment<H>(H) * c +
        gates.template head<H>() * sums.template tail<H>().tanh();
    h = gates.template tail<H>() * c.tanh();
  }

  template <int W>
  static void mlp(const operands& p) {
    const matrix<W> first = (times<W, W>(p.in[1], p.in[0]) + given<W>(p.in[2])).cwiseMax(0);
    const matrix<W> second = (times<W, W>(p.in[3], first.data()) + given<W>(p.in[4])).cwiseMax(0);
    Eigen::Map<matrix<W>>(p.out) = times<W, W>(p.in[5], second.data()) + given<W>(p.in[6]);
  }

  template <int S>
  static void products(const operands& p) {
    for (long at = 0; at < p.items * S * S; at += S * S)
      Eigen::Map<matrix<S, S>>(p.out + at).noalias() =
          given<S, S>(p.in[1] + at) * given<S, S>(p.in[0] + at);
  }

  template <int S>
  static void points(const operands& p) {
    const matrix<S, S> w = given<S, S>(p.in[1]);
    for (long at = 0; at < p.items * S; at += S)
      Eigen::Map<matrix<S>>(p.out + at) = (w * given<S>(p.in[0] + at)).normalized();
  }
};

}  // namespace

std::vector<entry> with_eigen() {
  std::vector<entry> all = entries<eigen<false>>();
  for (const entry& each : entries<eigen<true>>()) all.push_back(each);
  return all;
}

}  // namespace tiny
