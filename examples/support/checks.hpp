// What an example needs to check itself: generated data, comparisons, and an exit status.
#pragma once

#include <weft/tensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <random>
#include <stdexcept>
#include <string>

namespace example {

using weft::index_t;

/// Uniform values, the same in every run of a program.
template <class T = float, std::size_t Rank>
weft::tensor<T, Rank> generated(const weft::extent (&shape)[Rank], double low = -1,
                                double high = 1) {
  static std::mt19937 engine;
  std::uniform_real_distribution<double> uniform(low, high);
  weft::tensor<T, Rank> values(shape);
  std::ranges::generate(values, [&] { return static_cast<T>(uniform(engine)); });
  return values;
}

/// Throws unless the claim holds.
inline void require(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("failed: " + claim);
}

/// The largest absolute difference. NaN matches only NaN; against a number it counts as infinite.
template <class Actual, class Expected>
double largest_error(const Actual& actual, const Expected& expected) {
  require(actual.shape() == expected.shape(), "the shapes are equal");
  double largest = 0;
  for (index_t i = 0; i < actual.size(); ++i) {
    const double a = actual.data()[i];
    const double b = expected.data()[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isnan(a - b)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(a - b));
  }
  return largest;
}

/// Prints the largest error, and throws if it exceeds the tolerance.
template <class Actual, class Expected>
void require_close(const std::string& what, const Actual& actual, const Expected& expected,
                   double tolerance) {
  const double error = largest_error(actual, expected);
  std::cout << what << ": largest error " << error << '\n';
  require(error <= tolerance, what + " is within its tolerance");
}

/// Runs `body` and gives an exit status. An exception becomes a message.
template <class Body>
int exit_status(const Body& body) {
  try {
    body();
    return EXIT_SUCCESS;
  } catch (const std::exception& failure) {
    std::cerr << "error: " << failure.what() << '\n';
    return EXIT_FAILURE;
  }
}

}  // namespace example
