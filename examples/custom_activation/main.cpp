// Adds the activation mish(x) = x * tanh(softplus(x)) in three ways. Each joins the pass of the
// product before it.
#define WEFT_USER_OPS "custom_activation/mish-inl.h"
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <cmath>
#include <iostream>

int main() {
  // 1. From ops that exist. Vectorized, and `x` is computed once although it is used twice.
  const auto traced_mish = weft::traced([](auto x) { return x * weft::tanh(weft::softplus(x)); });

  // 2. In Highway, for a formula or an instruction that the ops cannot express.
  const auto vector_mish = weft::vector_function(mish_op{});

  // 3. From any C++ function, an element at a time.
  const auto scalar_mish =
      weft::scalar_function([](float x) { return x * std::tanh(std::log1p(std::exp(x))); });

  const auto x = example::generated({40, 48});
  const auto w = example::generated({48, 50});
  const weft::tensor<float, 2> product = weft::gemm2(x, w);

  const auto check = [&](const char* way, const auto& mish) {
    const auto y = weft::gemm2(x, w) | mish;
    const auto actual = weft::eval(y);
    int wrong = 0;
    for (weft::index_t i = 0; i < actual.size(); ++i) {
      const double z = product.data()[i];
      const double expected = z * std::tanh(std::log1p(std::exp(z)));
      if (!(std::abs(actual.data()[i] - expected) < 1e-5 * (1 + std::abs(expected)))) ++wrong;
    }
    const weft::explanation report = weft::explain(y);
    std::cout << way << ": " << wrong << " wrong elements\n" << report << '\n';
    return wrong == 0 && report.buffers.empty();
  };
  const bool right =
      check("traced", traced_mish) && check("Highway", vector_mish) && check("scalar", scalar_mish);
  return right ? 0 : 1;
}
