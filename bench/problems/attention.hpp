// Scaled dot-product attention on [batch, heads, steps, depth], with padded keys.
#pragma once

#include "problems/padding.hpp"
#include "problems/product.hpp"

namespace bench {

struct attention : array_problem<float> {
  struct spec {
    index_t batch, heads, steps, depth;
    bool padded = true;

    spec small() const { return {few(batch, 2), few(heads, 2), few(steps), depth, padded}; }
  };

  explicit attention(const spec& s)
      : array_problem(s.batch * s.heads * s.steps * s.depth),
        shape(s),
        scale(1 / std::sqrt(static_cast<double>(s.depth))),
        q(out.size(), {1, 2}),
        k(out.size(), {2, 2}),
        v(out.size(), {3}),
        keys(s.batch, s.steps, s.padded) {}

  /// Heads are numbered through the whole batch.
  index_t head_count() const { return shape.batch * shape.heads; }
  index_t live_keys(index_t head) const { return keys.lengths[head / shape.heads]; }

  /// One head's unscaled scores, written to a [steps, steps] matrix.
  product<float> score(index_t head, float* scores) const {
    const index_t offset = head * shape.steps * shape.depth;
    return {.a = &q[offset],
            .b = &k[offset],
            .c = scores,
            .m = shape.steps,
            .n = shape.steps,
            .k = shape.depth,
            .transpose_b = true};
  }

  /// One head's result, from its [steps, steps] weights.
  product<float> mix(index_t head, const float* weights) {
    const index_t offset = head * shape.steps * shape.depth;
    return {weights, &v[offset], &out[offset], shape.steps, shape.depth, shape.steps};
  }

  expectation expected(index_t i) override {
    const index_t row = i / shape.depth, head = row / shape.steps;
    double total = 0, sum = 0;
    for (index_t key = head * shape.steps; key < head * shape.steps + live_keys(head); ++key) {
      double dot = 0;
      for (index_t j = 0; j < shape.depth; ++j) {
        dot += double{q[row * shape.depth + j]} * k[key * shape.depth + j];
      }
      const double weight = std::exp(dot * scale);
      total += weight;
      sum += weight * v[key * shape.depth + i % shape.depth];
    }
    return {sum / total};
  }

  const spec shape;
  const double scale;
  const buffer<float> q, k, v;
  const padding keys;
};

}  // namespace bench
