// Comparing results with the reference.
#include "harness/problem.hpp"

#include <sstream>
#include <stdexcept>

namespace bench {

void require_close(std::string_view what, index_t i, double actual, const expectation& expected,
                   double tolerance) {
  const double allowed = tolerance * (expected.scale + std::abs(expected.value));
  if (std::abs(actual - expected.value) <= allowed) return;
  std::ostringstream message;
  message.precision(10);
  message << what << '[' << i << "] is " << actual << ", not " << expected.value;
  throw std::runtime_error(message.str());
}

std::vector<index_t> sample_indices(index_t size, index_t count) {
  const index_t edge = count / 16;
  std::vector<index_t> indices;
  for (index_t i = 0; i < std::min(size, count); ++i) {
    if (size <= count || i < edge) {
      indices.push_back(i);
    } else if (i >= count - edge) {
      indices.push_back(size - (count - i));
    } else {
      indices.push_back(static_cast<index_t>(scramble(static_cast<std::uint64_t>(i)) >> 1) % size);
    }
  }
  return indices;
}

}  // namespace bench
