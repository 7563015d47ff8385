// Statistics whose neighbouring groups share a vector: inside a loop, and over windows.
#include "support/testing.hpp"

#include "dsl/random_memory.hpp"

#include <weft/reference.hpp>

#include <numeric>

namespace weft::test {
namespace {

std::size_t stages_of(const auto& tree) {
  std::size_t count = 0;
  for (const auto& each : explain(tree).passes) count += each.stages.size();
  return count;
}

/// The same elements, with the first axis contiguous.
template <class T>
tensor<T, 3> stored_backwards(const tensor<T, 3>& x) {
  return eval(transpose(x, {2, 1, 0}));
}

TEMPLATE_TEST_CASE("a sum down columns has the same bits inside a loop as after it", "[core]",
                   float, double) {
  // Past a cell's rows, past the columns of one call, and with a last piece of under a vector.
  const auto [batch, rows, columns] =
      GENERATE(shape3{2, 300, 131}, shape3{3, 5, 1029}, shape3{1, 16, 128});
  const auto x = random_tensor<TestType>({batch, rows, columns}, 1);
  const auto y = random_tensor<TestType>({batch, rows, columns}, 2);
  const auto backwards = stored_backwards(x);
  const auto inside = sum(x * y, axes(1));
  const auto after = sum(transpose(backwards, {2, 1, 0}) * y, axes(1));
  CHECK(stages_of(inside) + 1 == stages_of(after));
  check_close(values_of(eval(inside)), values_of(reference(inside)), 1e-5);
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    CHECK(values_of(eval(mode, inside)) == values_of(eval(mode, after)));
  }
}

TEST_CASE("one loop stores in place and pools columns", "[core]") {
  const auto old = random_tensor<float>({3, 100, 203}, 1);
  const auto weights = random_tensor<float>({100, 1}, 2);
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    auto x = old;
    tensor<float, 1> totals({203});
    tensor<float, 1> means({406});
    const auto spaced = view(means.data(), {203}, {2});
    eval(mode, into(x, x + 1), into(totals, sum(x * weights, axes(0, 1))),
         into(spaced, mean(x - weights, axes(0, 1))));
    check_close(values_of(x), values_of(reference(old + 1)), 1e-6);
    check_close(values_of(totals), values_of(reference(sum(old * weights, axes(0, 1)))), 1e-5);
    check_close(values_of(eval(spaced)), values_of(reference(mean(old - weights, axes(0, 1)))),
                1e-5);
  }
}

TEST_CASE("columns of integers are summed in 64 bits") {
  tensor<int, 2> x({40, 133});
  std::iota(x.begin(), x.end(), 1 << 29);
  const auto totals = sum(x * 2, axes(0));
  CHECK(values_of(eval(totals)) == values_of(reference(totals)));
}

TEST_CASE("a transpose does not part a sum from its loop") {
  const auto x = random_tensor<float>({3, 40, 150}, 1);
  const auto moved = transpose(x * 2, {2, 0, 1});
  CHECK(stages_of(sum(moved, axes(-1))) == stages_of(transpose(sum(x * 2, axes(1)), {1, 0})));
  for (const int axis : {0, 1, -1}) {
    const auto dropped = sum(moved, axes(axis));
    const auto kept = sum(moved, axes(axis), keepdims);
    check_close(values_of(eval(dropped)), values_of(reference(dropped)), 1e-5);
    check_close(values_of(eval(kept)), values_of(reference(kept)), 1e-5);
  }
}

TEST_CASE("windows are read where they lie, up to the edge of a page", "[core]") {
  const index_t size = GENERATE(2, 3), step = GENERATE(1, 2), count = GENERATE(16, 37, 300);
  const index_t width = (count - 1) * step + size;
  const auto values = random_tensor<float>({7, width}, 1);
  const guarded_block block(values.size(), size == 3);
  std::ranges::copy(values, block.floats.begin());
  const auto patches =
      view(block.floats.data(), {7, width}) | windows(0, size, step) | windows(1, size, step);
  const tensor<float, 4> copied = eval(patches);
  const auto check = [&](const auto& statistic) {
    check_close(values_of(eval(statistic(patches))), values_of(reference(statistic(patches))),
                1e-5);
    for (const options& mode : every_mode())
      CHECK(values_of(eval(mode, statistic(patches))) == values_of(eval(mode, statistic(copied))));
  };
  check([](const auto& x) { return max(x, axes(2, 3)); });
  check([](const auto& x) { return mean(x, axes(2, 3)); });
  check([](const auto& x) { return variance(x, axes(2, 3)); });
}

}  // namespace
}  // namespace weft::test
