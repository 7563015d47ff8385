// The gradients of random trees, against central differences of the reference evaluator.
#define WEFT_SINGLE_TARGET
#include "support/testing.hpp"

#include "dsl/random_tree.hpp"

#include <numeric>

namespace weft::test {
namespace {

// That of the forward values. It is relative to the largest of those, and to the gradient's norm.
constexpr double tolerance = 2e-5;

/// A tree that depends only on the state of the dice.
struct grown {
  grown(const dice& start, double nudge)
      : random(start), memory(random), grower(random, memory, nudge), y(grow()) {}

  tree grow() {
    const shape3 shape = grower.any_shape();
    return grower.grow(shape, random.between(1, 5));
  }

  dice random;
  random_memory memory;
  tree_grower<true> grower;
  tree y;
};

double dot(const auto& a, const auto& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// How `sum(y * dy)` changes as all the inputs move in their directions.
double central_difference(const dice& start, const tensor<float, 3>& dy) {
  constexpr double step = 1e-6;
  const auto value = [&](double nudge) { return dot(dy, grown(start, nudge).y.op().expected); };
  return (value(step) - value(-step)) / (2 * step);
}

/// The grower does not use all that it grows.
bool is_read(const auto& gradient) {
  try {
    explain({.fuse = false}, gradient);
    return true;
  } catch (const error& cause) {
    CHECK_THAT(cause.what(), Catch::Contains("does not read"));
    return false;
  }
}

TEST_CASE("the gradients of random trees are right, and their bits agree with any thread count") {
  for_each_seed(400, [](dice& random) {
    const grown subject(random, 0);
    tensor<float, 3> dy(subject.y.shape()), value(dy.shape());
    std::ranges::copy(random_values(dy.size(), 99, -1, 1), dy.begin());
    const double expected = central_difference(random, dy);

    // All the gradients lie end to end, and so do their directions.
    std::vector<double> direction;
    for (std::size_t k = 0; k < subject.grower.inputs.size(); ++k)
      std::ranges::copy(subject.grower.direction(k), std::back_inserter(direction));
    std::vector<float> slopes(direction.size());
    std::vector<sink<view3, decltype(vjp(subject.y, dy, subject.grower.inputs[0]))>> sinks;
    for (float* next = slopes.data(); const view3& x : subject.grower.inputs) {
      const auto gradient = vjp(subject.y, dy, x);
      if (is_read(gradient)) sinks.push_back(into(view3(next, x.shape()), gradient));
      next += x.size();
    }

    options mode = random.mode();
    for (const bool fuse : {true, false}) {
      mode.fuse = fuse;
      INFO(describe(mode) << '\n' << explain(mode, sinks, into(value, subject.y)));
      eval(mode, sinks, into(value, subject.y));
      const double norm = std::sqrt(std::max({1.0, dot(slopes, slopes), dot(dy, dy)}));
      CHECK(std::abs(dot(slopes, direction) - expected) / norm / subject.grower.largest <=
            tolerance);

      const std::vector<float> first = slopes;
      mode.threads = mode.threads == 1 ? 5 : 1;
      eval(mode, sinks, into(value, subject.y));
      CHECK(same_bits(first, slopes));
    }
  });
}

}  // namespace
}  // namespace weft::test
