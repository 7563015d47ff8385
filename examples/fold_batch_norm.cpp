// A rewrite with `transform`: folds each inference batch_norm into the gemm2 before it.
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <iostream>
#include <stdexcept>

namespace {

template <class E>
using first_child = decltype(std::declval<E>().template child<0>());

/// The pattern: `batch_norm(gemm2(x, w), ...)`.
template <class E>
concept normalized_product =
    weft::node_of<E, weft::batch_norm_op> && weft::node_of<first_child<E>, weft::gemm2_op>;

/// `gemm2(x, w * factor) + (bias - mean * factor)`, with the new weights and bias computed now.
/// This rounds differently, and loses digits if the mean is large, so weft never does it unasked.
template <normalized_product Norm>
auto folded(const Norm& norm) {
  const auto& product = norm.template child<0>();
  const int axis = norm.parameters().axis;
  if (axis != -1 && axis != int{Norm::rank} - 1) {
    throw std::invalid_argument("the channels must be the product's columns");
  }

  const auto& scale = norm.template child<1>();
  const auto& bias = norm.template child<2>();
  const auto& mean = norm.template child<3>();
  const auto& variance = norm.template child<4>();
  const auto factor = scale / weft::sqrt(variance + norm.parameters().epsilon);
  const auto per_column = product.parameters().transpose_b ? weft::reshape(factor, {-1, 1})
                                                           : weft::reshape(factor, {1, -1});
  const auto weights = weft::eval(product.template child<1>() * per_column);
  return weft::gemm2(product.template child<0>(), weft::constant(weights), product.parameters()) +
         weft::eval(bias - mean * factor);
}

}  // namespace

int main() {
  const auto x = example::generated({50, 24});
  const auto w1 = example::generated({24, 32});
  const auto w2 = example::generated({32, 32});
  const auto mean = example::generated({32});
  const weft::tensor<float, 1> scale = 1 - mean / 2, bias = mean * mean, variance = 9 + mean;

  const auto norm = weft::batch_norm(scale, bias, mean, variance);
  const auto model =
      x | weft::gemm2(w1) | norm | weft::relu() | weft::gemm2(w2, {.transpose_b = true}) | norm;

  const auto rewritten =
      weft::transform(model, [](const normalized_product auto& match) { return folded(match); });

  const std::string tree = weft::explain(rewritten).tree;
  const float difference = weft::eval(weft::max(weft::abs(rewritten - model)))();
  std::cout << "Before:\n" << weft::explain(model).tree << "\nAfter:\n" << tree;
  std::cout << "\nLargest difference: " << difference << '\n';
  return difference < 1e-4F && tree.find("batch_norm") == std::string::npos ? 0 : 1;
}
