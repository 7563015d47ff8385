// A problem holds the data that all contenders share, and knows the right answer.
#pragma once

#include "harness/buffer.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string_view>
#include <utility>
#include <vector>

namespace bench {

using action = std::function<void()>;

/// `count`, cut down to between `most` and twice that. Each `spec` has a `small()` made of these.
constexpr index_t few(index_t count, index_t most = 32) {
  return count <= most ? count : most + count % most;
}

class problem {
 public:
  virtual ~problem() = default;

  /// Calls `run` and throws if it leaves a wrong answer.
  virtual void check(const action& run) = 0;

  /// The size of the type that the arithmetic is done in, which sets the machine's peak rate.
  virtual int element_bytes() const { return sizeof(float); }
};

/// A result computed in double. Errors are measured against `scale + |value|`.
struct expectation {
  double value;
  double scale = 1;
};

/// Throws, naming `what[i]`, unless `actual` is within the tolerance. NaN never is.
void require_close(std::string_view what, index_t i, double actual, const expectation& expected,
                   double tolerance);

/// Up to `count` indices below `size`: both ends, where tails go wrong, and a scatter between.
std::vector<index_t> sample_indices(index_t size, index_t count);

/// A problem whose answer is one array. All of it must be written; a sample of it is compared.
template <class T>
class array_problem : public problem {
 public:
  explicit array_problem(index_t size) : out(size) {}

  void check(const action& run) final {
    if (samples_.empty()) {
      for (const index_t i : sample_indices(out.size(), sample_count)) {
        samples_.emplace_back(i, expected(i));
      }
    }
    std::fill_n(out.data(), out.size(), std::numeric_limits<T>::quiet_NaN());
    run();
    for (index_t i = 0; i < out.size(); ++i) {
      if (!std::isfinite(out[i])) require_close("out", i, out[i], expected(i), tolerance);
    }
    for (const auto& [i, value] : samples_) require_close("out", i, out[i], value, tolerance);
  }

  int element_bytes() const final { return sizeof(T); }

  buffer<T> out;

 private:
  static constexpr index_t sample_count = 2048;
  static constexpr double tolerance = 512 * std::numeric_limits<T>::epsilon();

  /// `out[i]`, by plain loops in double.
  virtual expectation expected(index_t i) = 0;

  std::vector<std::pair<index_t, expectation>> samples_;
};

}  // namespace bench
