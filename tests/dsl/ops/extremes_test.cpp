// Statistics of huge and infinite values, and the order in which a user's statistic sees elements.
#include "support/testing.hpp"

namespace weft::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// `pattern` again and again down each of `columns` columns.
tensor<float, 2> repeated(const tensor<float, 1>& pattern, index_t times, index_t columns) {
  return reshape(broadcast_to(reshape(pattern, {-1, 1}), {times, pattern.size(), columns}),
                 {-1, columns});
}

TEST_CASE("norms are right at the top of float", "[core]") {
  const index_t times = GENERATE(1, 7, 4000);
  const tensor<float, 1> huge({3}, {3e38F, 3e38F, -3e38F});
  const tensor<float, 1> normal({3}, {0.70710678F, 0.70710678F, -1.41421356F});
  const tensor<float, 2> row = reshape(repeated(huge, times, 1), {1, -1});
  const std::vector<double> expected = values_of(repeated(normal, times, 1));
  check_values(layer_norm(row, 1, 0), expected);
  check_values(rms_norm(row, 1), values_of(eval(row / 3e38)));
  const auto grouped = group_norm(row, 1, 0, {}, output_mean_var);
  check_values(grouped.out, expected);
  check_values(grouped.mean, {1e38});
  check_values(grouped.std, {2.8284271e38});
  check_values(batch_norm(repeated(huge, times, 9), 1, 0, 0, 1, {}, training).out,
               values_of(repeated(normal, times, 9)));
}

TEMPLATE_TEST_CASE("a mean that meets infinities is the same wherever they lie", "", float,
                   double) {
  const index_t count = GENERATE(3, 40, 20'000);
  for (const index_t place : {index_t{0}, count / 2, count - 1}) {
    for (const double other : {1.0, infinity, -infinity}) {
      tensor<TestType, 2> x = broadcast_to(2.0, {count, 8});
      slice(x, 0, place, place + 1) = infinity;
      slice(x, 0, (place + 1) % count, (place + 1) % count + 1) = other;
      const std::vector<double> expected(8, other < 0 ? std::nan("") : infinity);
      const tensor<TestType, 2> rows = transpose(x, {1, 0});
      check_values(mean(x, axes(0)), expected);
      check_values(group_norm(rows, 1, 0, {}, output_mean_var).mean, expected);
      check_values(batch_norm(x, 1, 0, 0, 1, {}, training).running_mean, expected);
      check_values(variance(x, axes(0)), std::vector<double>(8, std::nan("")));
    }
  }
}

/// A hash of the elements in the order in which they arrive.
struct sequence {
  struct state {
    std::uint64_t hash = 0;
    std::uint64_t weight = 1;
  };
  static state start() { return {}; }
  static void accumulate(state& s, int x) { merge(s, {static_cast<std::uint64_t>(x), 31}); }
  static void merge(state& s, const state& later) {
    s = {s.hash * later.weight + later.hash, s.weight * later.weight};
  }
  static int finish(const state& s) { return static_cast<int>(s.hash % 1'000'003); }
};

TEST_CASE("a user's statistic sees live elements in row-major order", "[core]") {
  const auto x = random_tensor<int>({4, 3, GENERATE(1, 5, 3000)}, 1, 0, 100);
  const tensor<int, 1> steps({3}, {4, 1, 3});
  const tensor<int, 1> widths({4}, {2, 0, 4000, 1});
  sequence::state once, twice;
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 3; ++j) {
      for (int k = 0; k < x.shape()[2] && i < steps(j); ++k) {
        sequence::accumulate(once, x(i, j, k));
        if (k < widths(i)) sequence::accumulate(twice, x(i, j, k));
      }
    }
  }
  check_values(reduce(ragged(x, steps, 0), sequence{}), {1.0 * sequence::finish(once)}, 0);
  check_values(reduce(ragged(ragged(x, steps, 0), widths, 2), sequence{}),
               {1.0 * sequence::finish(twice)}, 0);
}

}  // namespace
}  // namespace weft::test
