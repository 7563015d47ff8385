// Random trees, strides, lengths, overlaps and options, against the reference evaluator.
#include "support/testing.hpp"

#include "dsl/random_tree.hpp"

namespace weft::test {
namespace {

// Some 170 float roundings, relative to the largest value anywhere in the tree.
constexpr double tolerance = 2e-5;

/// Knows what all of a case's memory should hold after its sinks have run: their results, and
/// everything else as it was.
class trial {
 public:
  template <class Sinks>
  trial(random_memory& memory, const Sinks& sinks, double largest)
      : memory_(memory), before_(memory.snapshot()), tolerance_(tolerance * largest) {
    std::vector<tensor<double, 3>> results;
    detail::for_each_sink(sinks,
                          [&](const auto& each) { results.push_back(reference(each.source())); });
    auto result = results.begin();
    detail::for_each_sink(sinks, [&](const auto& each) {
      for_each_index(result->shape(), [&](auto... at) {
        each.destination()(at...) = static_cast<float>((*result)(at...));
      });
      ++result;
    });
    std::ranges::copy(memory.snapshot(), std::back_inserter(expected_));
    memory.restore(before_);
  }

  /// Checks what `run` leaves in memory, returns it, and puts the inputs back.
  std::vector<float> check(const std::function<void()>& run) const {
    run();
    std::vector<float> after = memory_.snapshot();
    check_close({after.begin(), after.end()}, expected_, tolerance_);
    reset();
    return after;
  }

  void reset() const { memory_.restore(before_); }

  /// Fills the memory with other numbers.
  void disturb() const {
    std::vector<float> other = before_;
    for (float& each : other) each = 0.25F - each;
    memory_.restore(other);
  }

 private:
  random_memory& memory_;
  std::vector<float> before_;
  std::vector<double> expected_;
  double tolerance_;
};

template <class Sinks>
void check_one_shot(dice& random, const trial& expected, const Sinks& sinks) {
  options mode = random.mode();
  for (const bool fuse : {true, false}) {
    mode.fuse = fuse;
    INFO(describe(mode) << '\n' << explain(mode, sinks));
    const std::vector<float> first = expected.check([&] { eval(mode, sinks); });
    mode.threads = mode.threads == 1 ? 5 : 1;
    INFO("and again on " << mode.threads);
    CHECK(same_bits(first, expected.check([&] { eval(mode, sinks); })));
  }
}

TEST_CASE("random trees agree with the reference, and their bits with any thread count", "[core]") {
  for_each_seed(600, [](dice& random) {
    random_memory memory(random);
    tree_grower grower(random, memory);
    std::vector<sink<view3, tree>> sinks;
    for (int count = random.among({1, 1, 2, 3}); count > 0; --count) {
      const shape3 shape = grower.likely_shape();
      const tree source = grower.grow(shape, random.between(0, 5));
      sinks.push_back(into(memory.destination(source.shape()), source));
    }
    const trial expected(memory, sinks, grower.largest);
    check_one_shot(random, expected, sinks);

    // A plan's run must owe nothing to earlier ones, which saw other lengths and then other data.
    options mode = random.mode();
    mode.fuse = !random.one_in(4);
    plan prepared = prepare(mode, sinks);
    INFO("planned: " << describe(mode) << '\n' << explain(prepared));
    grower.flip_lengths();
    prepared.run();
    grower.flip_lengths();
    expected.disturb();
    prepared.run();
    expected.reset();
    expected.check([&] { prepared.run(); });
  });
}

TEST_CASE("a lone elementwise loop is right with any strides and overlap", "[core]") {
  for_each_seed(400, [](dice& random) {
    random_memory memory(random);
    const shape3 shape{random.between(1, 3), random.between(0, 5), random.between(1, 40)};
    shape3 smaller = shape;
    while (random.one_in(2)) on(smaller, random.between(0, 2)) = 1;
    const view3 a = memory.input(shape);
    const view3 b = memory.input(smaller);
    const std::array only{into(memory.destination(shape), a * b + sigmoid(a))};
    const trial expected(memory, only, 1);
    expected.check([&] { eval({.instruction_set = random.mode().instruction_set}, only[0]); });
    check_one_shot(random, expected, only);
  });
}

TEST_CASE("a loop with several results is right with any strides and overlap", "[core]") {
  for_each_seed(600, [](dice& random) {
    random_memory memory(random);
    const shape3 shape{random.between(1, 3), random.between(0, 9),
                       random.among({1, 7, 40, 70, 600})};
    shape3 smaller = shape;
    while (random.one_in(2)) on(smaller, random.between(0, 2)) = 1;
    const view3 a = memory.input(shape);
    const view3 b = memory.input(smaller);
    const view3 c = random.one_in(4) ? memory.input(shape) : a;
    const auto first = into(memory.destination(shape), a * b);
    const auto second = into(memory.destination(shape), c * b - a);
    const auto means =
        into(memory.destination({shape[0], 1, 1}), mean(a + b, axes(1, 2), keepdims));
    const std::tuple sinks(first, second, means);
    check_one_shot(random, trial(memory, sinks, 1), sinks);
    const std::tuple stored(second, first);
    check_one_shot(random, trial(memory, stored, 1), stored);
  });
}

}  // namespace
}  // namespace weft::test
