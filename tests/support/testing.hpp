// What most tests need: weft, Catch2, seeded data, and every way of running an expression.
#pragma once

#include <weft/weft.hpp>

#include "support/catch.hpp"

#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace weft::test {

/// Uniform in [low, high). The same seed gives the same numbers everywhere.
std::vector<double> random_values(index_t count, unsigned seed, double low, double high);

template <class T, std::size_t Rank>
tensor<T, Rank> random_tensor(const extent (&shape)[Rank], unsigned seed, double low = -1,
                              double high = 1) {
  tensor<T, Rank> result(shape);
  const std::vector<double> values = random_values(result.size(), seed, low, high);
  std::transform(values.begin(), values.end(), result.begin(),
                 [](double value) { return static_cast<T>(value); });
  return result;
}

/// Puts back weft's own executor or, in a build without one, an executor of plain threads.
void restore_executor();

/// Each instruction set of this machine: fused, unfused, and with tiny tiles on three threads.
const std::vector<options>& every_mode();
std::string describe(const options& mode);

/// The elements in row-major order.
template <class T, std::size_t Rank>
std::vector<double> values_of(const tensor<T, Rank>& values) {
  return std::vector<double>(values.begin(), values.end());
}

/// Checks `|actual - expected| <= tolerance * max(1, |expected|)`. NaN matches only NaN, and an
/// infinity only itself.
void check_close(const std::vector<double>& actual, const std::vector<double>& expected,
                 double tolerance);

/// Checks an expression's elements, in row-major order, in every mode.
template <expression E>
void check_values(const E& tree, const std::vector<double>& expected, double tolerance = 1e-5) {
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    check_close(values_of(eval(mode, tree)), expected, tolerance);
  }
}

}  // namespace weft::test
