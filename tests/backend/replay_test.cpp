// A small plan repeats the kernel calls of its last run. Nothing that changes in between may be
// lost.
#include "support/testing.hpp"

#include "dsl/ops/plain_loops.hpp"
#include "runtime/plan_body.hpp"

namespace weft::test {
namespace {

/// Doubles the first `lengths(row)` elements of each row, and puts -1 in the rest.
struct masked_doubling {
  explicit masked_doubling(index_t rows)
      : x(random_tensor<float>({rows, 20}, 1)),
        lengths({rows}),
        out({rows, 20}),
        prepared(prepare({.threads = 1},
                         into(out, x * 2 | sequence_mask(lengths, {.value = -1, .axis = 1})))) {}

  void run_and_check() {
    std::ranges::fill(out, not_a_number);
    prepared.run();
    const auto expected = [&](auto i) { return i[1] < lengths(i[0]) ? 2 * at(x, i) : -1; };
    check_close(values_of(out), tabulate(x.shape(), expected), 0);
  }

  tensor<float, 2> x;
  tensor<int, 1> lengths;
  tensor<float, 2> out;
  plan prepared;
};

TEST_CASE("a small plan keeps its calls, unless they are too many", "[core]") {
  const index_t rows = GENERATE(3, 50);
  masked_doubling rig(rows);
  for (int row = 0; row < rows; ++row) rig.lengths(row) = row % 21;
  // A norm makes calls of its own for each length.
  const auto sink = into(rig.out, layer_norm(ragged(rig.x, rig.lengths, 1), 2, 1));
  const auto schedule =
      detail::make_plan({.threads = 1}, detail::purpose::run_often,
                        [&](detail::builder& graph) { detail::lower_sinks(graph, sink); });
  CHECK(!schedule->has_recording());
  detail::run(*schedule);
  CHECK(schedule->has_recording() == (rows == 3));
}

TEST_CASE("a plan follows its data and its lengths from run to run", "[core]") {
  const index_t rows = GENERATE(3, 300);
  masked_doubling rig(rows);
  for (const int shift : {0, 0, 0, 1, 1, 0, 7, 7}) {
    for (int row = 0; row < rows; ++row) rig.lengths(row) = (row * 3 + shift) % 21;
    rig.x += 1;
    rig.run_and_check();
  }
}

TEST_CASE("lengths that explain or profile saw first still reach the next run", "[core]") {
  masked_doubling rig(2);
  rig.run_and_check();
  rig.lengths(1) = 5;
  CHECK(explain(rig.prepared).flops == 5);
  rig.run_and_check();
  rig.lengths(0) = 9;
  CHECK(profile(rig.prepared).flops == 14);
  rig.run_and_check();
}

TEST_CASE("a bad length in a later run writes nothing, and spoils no run after it", "[core]") {
  masked_doubling rig(2);
  rig.run_and_check();
  const std::vector<double> before = values_of(rig.out);
  rig.lengths = tensor<int, 1>({2}, {4, -1});
  CHECK_ERROR(rig.prepared.run(), "index 1");
  CHECK(values_of(rig.out) == before);
  rig.lengths(1) = 0;
  rig.run_and_check();
}

TEST_CASE("a plan follows the indices of a gather", "[core]") {
  const tensor<float, 2> table({3, 2}, {1, 2, 3, 4, 5, 6});
  tensor<int, 1> indices({2}, {2, 0});
  const auto prepared = prepare(gather(table, indices));
  const auto run = [&] {
    prepared.run();
    return values_of(std::get<0>(prepared.results));
  };
  CHECK(run() == numbers{5, 6, 1, 2});
  CHECK(run() == numbers{5, 6, 1, 2});
  indices(1) = 1;
  CHECK(run() == numbers{5, 6, 3, 4});
}

TEST_CASE("a first run that throws leaves no half of itself to repeat", "[core]") {
  const auto picky = scalar_function([](float number) {
    if (number < 0) throw std::domain_error("negative");
    return number;
  });
  tensor<float, 1> x({2}, {1, -1});
  tensor<float, 0> total;
  const plan prepared = prepare(into(total, sum(picky(x))));
  CHECK_THROWS_AS(prepared.run(), std::domain_error);
  for (const float number : {2.0F, 3.0F}) {
    x(1) = number;
    prepared.run();
    CHECK(total() == 1 + number);
  }
}

}  // namespace
}  // namespace weft::test
