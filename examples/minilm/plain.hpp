// The encoder as plain loops in double, on one sentence with no padding, to check weft against.
#pragma once

#include "encoder.hpp"

#include <numbers>
#include <span>

namespace minilm::plain {

using weft::index_t;
using matrix = weft::tensor<double, 2>;

template <class Entry>
matrix tabulate(index_t rows, index_t columns, const Entry& entry) {
  matrix result({rows, columns});
  for (index_t i = 0; i < rows; ++i) {
    for (index_t j = 0; j < columns; ++j) result(i, j) = entry(i, j);
  }
  return result;
}

template <class Term>
double sum(index_t count, const Term& term) {
  double total = 0;
  for (index_t k = 0; k < count; ++k) total += term(k);
  return total;
}

inline matrix linear(const matrix& x, const part& p) {
  const auto w = p.matrix("weight");
  const auto bias = p.vector("bias");
  return tabulate(x.shape()[0], w.shape()[0], [&](index_t i, index_t j) {
    return bias(j) + sum(x.shape()[1], [&](index_t k) { return x(i, k) * w(j, k); });
  });
}

inline matrix norm_of_sum(const matrix& a, const matrix& b, const part& p) {
  const auto gamma = p.vector("weight");
  const auto beta = p.vector("bias");
  const index_t width = a.shape()[1];
  const auto n = static_cast<double>(width);
  return tabulate(a.shape()[0], width, [&](index_t i, index_t j) {
    const auto x = [&](index_t k) { return a(i, k) + b(i, k); };
    const double mean = sum(width, x) / n;
    const double variance = sum(width, [&](index_t k) { return std::pow(x(k) - mean, 2); }) / n;
    return (x(j) - mean) / std::sqrt(variance + norm_eps) * gamma(j) + beta(j);
  });
}

inline matrix attend(const matrix& x, int heads, const part& p) {
  const matrix q = linear(x, p / "query"), k = linear(x, p / "key"), v = linear(x, p / "value");
  const index_t tokens = x.shape()[0];
  const index_t depth = x.shape()[1] / heads;
  const matrix powers = tabulate(heads * tokens, tokens, [&](index_t row, index_t key) {
    const index_t first = row / tokens * depth;
    const auto term = [&](index_t d) { return q(row % tokens, first + d) * k(key, first + d); };
    return std::exp(sum(depth, term) / std::sqrt(static_cast<double>(depth)));
  });
  return tabulate(tokens, x.shape()[1], [&](index_t i, index_t j) {
    const auto power = [&](index_t key) { return powers(j / depth * tokens + i, key); };
    return sum(tokens, [&](index_t key) { return power(key) * v(key, j); }) / sum(tokens, power);
  });
}

inline matrix encode(const weft::registers& weights, int heads, std::span<const std::int64_t> ids) {
  const part p{weights, "embeddings."};
  const auto words = p.matrix("word_embeddings.weight");
  const auto types = p.matrix("token_type_embeddings.weight");
  const auto positions = p.matrix("position_embeddings.weight");
  const auto word = [&](index_t i, index_t j) { return words(ids.data()[i], j); };
  const auto place = [&](index_t i, index_t j) { return double{types(0, j)} + positions(i, j); };
  matrix x = norm_of_sum(tabulate(std::ssize(ids), words.shape()[1], word),
                         tabulate(std::ssize(ids), words.shape()[1], place), p / "LayerNorm");

  for (int index = 0; index < layer_count(weights); ++index) {
    const part at = layer_of(weights, index);
    const matrix attended = attend(x, heads, at / "attention.self");
    x = norm_of_sum(x, linear(attended, at / "attention.output.dense"),
                    at / "attention.output.LayerNorm");
    matrix wide = linear(x, at / "intermediate.dense");
    for (double& each : wide) each *= std::erfc(-each / std::numbers::sqrt2) / 2;
    x = norm_of_sum(x, linear(wide, at / "output.dense"), at / "output.LayerNorm");
  }
  return x;
}

/// One row: the direction of the sum of the rows of `x`.
inline matrix pool(const matrix& x) {
  const auto total = [&](index_t j) {
    return sum(x.shape()[0], [&](index_t i) { return x(i, j); });
  };
  const double squares = sum(x.shape()[1], [&](index_t j) { return total(j) * total(j); });
  return tabulate(1, x.shape()[1],
                  [&](index_t, index_t j) { return total(j) / std::sqrt(squares); });
}

}  // namespace minilm::plain
