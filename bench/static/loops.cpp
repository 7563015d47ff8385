// The workloads as plain loops with constant extents.
#include <algorithm>
#include <cmath>

#include "static/workloads.hpp"

namespace tiny {
namespace {

/// `y += x * w`.
template <int K, int N>
void add_product(const float* x, const float* w, float* __restrict y) {
  for (int k = 0; k < K; ++k) {
    for (int n = 0; n < N; ++n) y[n] += x[k] * w[k * N + n];
  }
}

template <std::size_t K, std::size_t N>
std::array<float, N> affine(const float* x, const float* w, const float* bias) {
  std::array<float, N> y;
  std::copy_n(bias, N, y.begin());
  add_product<K, N>(x, w, y.data());
  return y;
}

float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

struct loops {
  template <int Rows, int Width, int Groups>
  static void pipeline(const operands& p) {
    constexpr int size = Width / Groups;
    const int live = std::min(*p.length, Rows);
    for (int row = 0; row < live; ++row) {
      float y[std::size_t{Width}] = {};
      add_product<Width, Width>(p.in[0] + row * Width, p.in[1], y);
      for (int first = 0; first < Width; first += size) {
        float mean = 0, squares = 0;
        for (int n = first; n < first + size; ++n) mean += y[n];
        mean /= size;
        for (int n = first; n < first + size; ++n) squares += (y[n] - mean) * (y[n] - mean);
        const float scale = 1 / std::sqrt(squares / size + 1e-5F);
        for (int n = first; n < first + size; ++n)
          y[n] = (y[n] - mean) * scale * p.in[2][n] + p.in[3][n];
      }
      std::copy_n(y, Width, p.out + row * Width);
    }
    std::fill(p.out + live * Width, p.out + Rows * Width, 0.0F);
  }

  template <std::size_t H>
  static void gru(const operands& p) {
    const auto given = affine<H, 3 * H>(p.in[0], p.in[1], p.in[3]);
    const auto kept = affine<H, 3 * H>(p.out, p.in[2], p.in[4]);
    for (std::size_t n = 0; n < H; ++n) {
      const float fresh =
          std::tanh(given[2 * H + n] + sigmoid(given[n] + kept[n]) * kept[2 * H + n]);
      p.out[n] = fresh + sigmoid(given[H + n] + kept[H + n]) * (p.out[n] - fresh);
    }
  }

  template <std::size_t H>
  static void lstm(const operands& p) {
    auto gates = affine<H, 4 * H>(p.in[0], p.in[1], p.in[3]);
    add_product<H, 4 * H>(p.out, p.in[2], gates.data());
    for (std::size_t n = 0; n < H; ++n) {
      float& cell = p.out[H + n];
      cell = sigmoid(gates[H + n]) * cell + sigmoid(gates[n]) * std::tanh(gates[3 * H + n]);
      p.out[n] = sigmoid(gates[2 * H + n]) * std::tanh(cell);
    }
  }

  template <std::size_t W>
  static void mlp(const operands& p) {
    auto first = affine<W, W>(p.in[0], p.in[1], p.in[2]);
    for (float& each : first) each = std::max(each, 0.0F);
    auto second = affine<W, W>(first.data(), p.in[3], p.in[4]);
    for (float& each : second) each = std::max(each, 0.0F);
    std::ranges::copy(affine<W, W>(second.data(), p.in[5], p.in[6]), p.out);
  }

  template <int S>
  static void products(const operands& p) {
    const float* __restrict a = p.in[0], * __restrict b = p.in[1];
    float* __restrict c = p.out;
    for (long item = 0; item < p.items; ++item, a += S * S, b += S * S, c += S * S) {
      for (int m = 0; m < S; ++m) {
        for (int n = 0; n < S; ++n) {
          float sum = 0;
          for (int k = 0; k < S; ++k) sum += a[m * S + k] * b[k * S + n];
          c[m * S + n] = sum;
        }
      }
    }
  }

  template <int S>
  static void points(const operands& p) {
    const float* __restrict x = p.in[0], * __restrict w = p.in[1];
    float* __restrict out = p.out;
    for (long item = 0; item < p.items; ++item) {
      float y[std::size_t{S}] = {};
      add_product<S, S>(x + item * S, w, y);
      float squares = 0;
      for (const float each : y) squares += each * each;
      const float scale = 1 / std::sqrt(squares);
      for (int n = 0; n < S; ++n) out[item * S + n] = y[n] * scale;
    }
  }
};

}  // namespace

std::vector<entry> with_loops() { return entries<loops>(); }

}  // namespace tiny
