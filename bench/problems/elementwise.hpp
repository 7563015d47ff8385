// Six elementwise ops on three arrays: `relu(a * b + c) * (a - b) + 0.5`.
#pragma once

#include "harness/problem.hpp"

namespace bench {

struct elementwise : array_problem<float> {
  struct spec {
    index_t size;

    spec small() const { return {few(size, 1 << 16)}; }
  };

  explicit elementwise(const spec& s)
      : array_problem(s.size), a(s.size, {1}), b(s.size, {2}), c(s.size, {3}) {}

  expectation expected(index_t i) override {
    const double x = a[i], y = b[i], z = c[i];
    return {std::max(x * y + z, 0.0) * (x - y) + 0.5};
  }

  const buffer<float> a, b, c;
};

}  // namespace bench
