// A product with weights of fewer bits than a float.
#pragma once

#include "problems/product.hpp"

namespace bench {

enum class storage { plain_bfloat16, constant_bfloat16, packed_bfloat16, bits_8, bits_4 };

/// Both operands are whole steps that every format holds exactly, so all contenders have one
/// answer.
struct narrow_gemm : array_problem<float> {
  struct spec {
    index_t m, n, k;
    storage weights;
    bool narrows_rows = false;  ///< The rows of a may be narrowed as the weights are
    index_t group = 32;

    spec small() const { return {few(m), few(n), few(k), weights, narrows_rows, group}; }
  };
  static constexpr float step = 0x1p-7F;

  explicit narrow_gemm(const spec& s)
      : array_problem(s.m * s.n),
        shape(s),
        a(s.m * s.k, {1}),
        b(s.k * s.n, {2}),
        gemm{.a = a.data(),
             .b = b.data(),
             .c = out.data(),
             .m = s.m,
             .n = s.n,
             .k = s.k,
             .constant_b = true} {
    // Every run of 16 terms holds the largest value, so each scale is one step.
    const auto snap = [](float& x, index_t term, float most) {
      x = step * (term % 16 == 0 ? std::copysign(most, x) : std::round(x * most));
    };
    for (index_t i = 0; i < a.size(); ++i) snap(a[i], i % s.k, 127);
    for (index_t i = 0; i < b.size(); ++i)
      snap(b[i], i / s.n, s.weights == storage::bits_4 ? 7 : 127);
  }

  expectation expected(index_t i) override {
    return {gemm.exact(i), std::sqrt(static_cast<double>(gemm.k))};
  }

  const spec shape;
  buffer<float> a, b;
  const product<float> gemm;
};

}  // namespace bench
