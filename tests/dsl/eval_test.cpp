// `eval`, `into` and plans: destinations, overlap, several results, errors and lifetimes.
#include "support/testing.hpp"

#include <weft/reference.hpp>

#include <sstream>

#include <limits>

namespace weft::test {
namespace {

using values = std::vector<double>;
using vector = tensor<float, 1>;
using matrix = tensor<float, 2>;

void in_every_mode(const std::function<void(const options&)>& check) {
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    check(mode);
  }
}

TEST_CASE("an expression outlives the locals that it was built from", "[core]") {
  const auto build = [] {
    const vector x({2}, {1, 2});
    const float k = 3;
    const auto t = x + 1;
    return t * t * k;
  };
  check_values(build(), {12, 27}, 0);
}

TEST_CASE("a plan keeps alive its tensors and its functions' state", "[core]") {
  vector out({2});
  const auto build = [&] {
    const auto look_up = scalar_function([table = std::vector<float>{5, 6, 7}](float index) {
      return table.at(static_cast<std::size_t>(index));
    });
    vector dropped({2});
    const auto y = look_up(vector({2}, {2, 0}));
    return prepare(into(out, y), into(dropped, y));
  };
  plan prepared = build();
  prepared.run();
  CHECK(values_of(out) == values{7, 5});
}

TEST_CASE("into writes through views and converts as cast does", "[core]") {
  in_every_mode([](const options& mode) {
    const matrix x({2, 2}, {1.9F, -2.9F, 3e10F, 4});
    tensor<int, 2> out({2, 4});
    eval(mode, into(transpose(slice(out, 1, 3, 0, -2), {1, 0}), x));
    CHECK(values_of(out) == values{0, 0x1p31 - 1, 0, 1, 0, 4, 0, -2});
  });
}

TEST_CASE("every input is read before any destination is written", "[core]") {
  in_every_mode([](const options& mode) {
    matrix a({2, 2}, {1, 2, 3, 4});
    eval(mode, into(a, gemm2(a, a)));
    CHECK(values_of(a) == values{7, 10, 15, 22});
    eval(mode, into(a, transpose(a, {1, 0})));
    CHECK(values_of(a) == values{7, 15, 10, 22});

    vector v({4}, {1, 2, 3, 4});
    eval(mode, into(slice(v, 0, 1, 4), slice(v, 0, 0, 3)));
    CHECK(values_of(v) == values{1, 1, 2, 3});
    eval(mode, into(v, v - mean(v)));
    CHECK(values_of(v) == values{-0.75, -0.75, 0.25, 1.25});

    vector p({2}, {1, 2});
    vector q({2}, {3, 4});
    eval(mode, into(p, q), into(q, p));
    CHECK(values_of(p) == values{3, 4});
    CHECK(values_of(q) == values{1, 2});
  });
}

TEST_CASE("an update in place waits for a product that reads across its tiles", "[core]") {
  const auto w1 = random_tensor<float>({90, 256}, 1, -0.1, 0.1);
  const auto w2 = random_tensor<float>({256, 90}, 2, -0.1, 0.1);
  const std::vector<int> lengths(90, 80);
  for (const options& mode : {options{.threads = 2}, options{.threads = 1, .tile_bytes = 4096}}) {
    auto x = random_tensor<float>({90, 90}, 3);
    const auto y =
        sequence_mask(gemm2(gemm2(x, w1, {.transpose_a = true}), w2), view(lengths), {.axis = 1});
    const std::vector<double> expected = values_of(reference(y));
    tensor<float, 0> total;
    eval(mode, into(x, y), into(total, sum(y)));
    check_close(values_of(x), expected, 1e-5);
  }
}

TEST_CASE("explain computes lengths that depend on a constant", "[core]") {
  const tensor<float, 2> x = broadcast_to(1.0F / 512, {16, 512});
  const tensor<float, 2> w = broadcast_to(1.0F / 64, {256, 512});
  const auto fours = sum(gemm2(x, constant(w), {.transpose_b = true}), axes(1));
  const auto y = sequence_mask(gemm2(tensor<float, 3>({16, 10, 3}), tensor<float, 2>({3, 5})),
                               fours, {.axis = 1});
  CHECK(explain(y).gemm_flops == 2 * (16 * 512 * 256 + 16 * 4 * 3 * 5));
}

TEST_CASE("an update in place touches each element once, at every length", "[core]") {
  in_every_mode([](const options& mode) {
    for (int count = 1; count < 70; ++count) {
      vector x({count});
      eval(mode, into(x, x + 1));
      CHECK(values_of(x) == values(static_cast<std::size_t>(count), 1));
    }
  });
}

TEST_CASE("lengths may be overwritten by the run that reads them", "[core]") {
  in_every_mode([](const options& mode) {
    matrix x({2, 3}, {1, 5, 5, 2, 5, 5});
    const auto first_column = view(x.data(), {2}, {3});
    eval(mode, into(x, sequence_mask(x + 1, first_column, {.axis = 1})));
    CHECK(values_of(x) == values{2, 0, 0, 3, 6, 0});
  });
}

TEST_CASE("destinations may interleave but not overlap", "[core]") {
  const vector x({2}, {1, 2});
  vector out({4});
  eval(into(slice(out, 0, 0, 4, 2), x), into(slice(out, 0, 1, 4, 2), x + 1));
  CHECK_ERROR(eval(into(slice(out, 0, 0, 2), x), into(slice(out, 0, 1, 3), x + 1)), "overlap");
  CHECK_ERROR(eval(into(view(out.data(), {2}, {0}), x + 1)), "overlaps itself");
  CHECK_ERROR(eval(into(view(out.data(), {2, 2}, {1, 1}), matrix({2, 2}))), "overlaps itself");
  CHECK_ERROR(into(out, x), "into", "[4]", "[2]");
  CHECK(values_of(out) == values{1, 2, 2, 3});
}

TEST_CASE("several expressions, or a struct of them, give a tuple", "[core]") {
  const matrix x({1, 2}, {1, 3});
  const auto [total, finite] = eval(sum(x), all_finite(x));
  CHECK(total() == 4);
  CHECK(finite());
  const auto [out, centre, spread] = eval(group_norm(x, 1, 0, {.eps = 3}, output_mean_var));
  check_close(values_of(out), {-0.5, 0.5}, 1e-6);
  check_close({centre(0, 0), spread(0, 0)}, {2, 2}, 1e-6);
}

TEST_CASE("a plan of bare expressions owns its results") {
  tensor<float, 1> x({2}, {1, 2});
  const auto prepared = prepare(x + 1, sum(x, keepdims));
  x(1) = 5;
  prepared.run();
  CHECK(values_of(std::get<0>(prepared.results)) == std::vector<double>{2, 6});
  CHECK(std::get<1>(prepared.results)(0) == 6);
  CHECK(explain(prepared).flops == 4);
}

TEST_CASE("a number fills a destination, and an expression prints its values") {
  tensor<float, 2> x({2, 2});
  eval(into(slice(x, 1, 0, 1), 7));
  CHECK((std::ostringstream() << x + 1).str() == "[[8, 1],\n [8, 1]]");
}

TEST_CASE("ranges and tuples of sinks run as one evaluation", "[core]") {
  std::vector<vector> ring{vector({1}, {0}), vector({1}, {10}), vector({1}, {20})};
  std::vector<decltype(into(ring[0], ring[0] + 1))> sinks;
  eval(sinks);
  for (std::size_t k = 0; k < 3; ++k) sinks.push_back(into(ring[k], ring[(k + 1) % 3] + 1));
  eval(sinks);
  CHECK(values{ring[0](0), ring[1](0), ring[2](0)} == values{11, 21, 1});
  tensor<float, 0> before;
  prepare(std::tuple(sinks, into(before, sum(ring[0])))).run();
  CHECK(values{ring[0](0), ring[1](0), ring[2](0), before()} == values{22, 2, 12, 11});
}

TEST_CASE("a plan rereads its inputs and lengths on every run", "[core]") {
  in_every_mode([](const options& mode) {
    tensor<float, 3> x({2, 2, 1}, {1, 2, 3, 4});
    matrix w({1, 1}, {10});
    std::vector<int> lengths{0, 1};
    tensor<float, 3> out({2, 2, 1});
    plan prepared =
        prepare(mode, into(out, gemm2(x, w) | sequence_mask(view(lengths), {.axis = 1})));
    CHECK(values_of(out) == values{0, 0, 0, 0});
    prepared.run();
    CHECK(values_of(out) == values{0, 0, 30, 0});
    x(0, 0, 0) = 5;
    w(0, 0) = 2;
    lengths[0] = 2;
    lengths[1] = 0;
    prepared.run();
    CHECK(values_of(out) == values{10, 4, 0, 0});
  });
}

TEST_CASE("a plan is right when each column of a constant has its own length", "[core]") {
  in_every_mode([](const options& mode) {
    const matrix a({1, 2}, {1, 10});
    const matrix w({2, 3}, {1, 2, 3, 4, 5, 6});
    const vector lengths({3}, {2, 0, 1});
    matrix out({1, 3});
    prepare(mode, into(out, gemm2(a, ragged(constant(w), lengths, 0)))).run();
    CHECK(values_of(out) == values{41, 0, 3});
    prepare(mode, into(out, gemm2(a, constant(w)) | sequence_mask(lengths))).run();
    CHECK(values_of(out) == values{41, 0, 63});
  });
}

TEST_CASE("a bad length or index leaves every destination untouched", "[core]") {
  in_every_mode([](const options& mode) {
    const matrix x({2, 2}, {1, 2, 3, 4});
    tensor<int, 1> positions({2}, {2, -1});
    matrix first({2, 2});
    matrix second({2, 2});
    const auto harmless = into(first, x);
    plan prepared = prepare(mode, harmless, into(second, sequence_mask(x, positions)));
    CHECK_ERROR(prepared.run(), "sequence_mask", "index 1", "-1");
    CHECK_ERROR(eval(mode, harmless, into(second, sequence_mask(x, positions - 3))), "index 0");
    CHECK_ERROR(eval(mode, harmless, into(second, gather(x, positions))), "gather", "index 2");
    CHECK(values_of(first) == values(4, 0));
    CHECK(values_of(second) == values(4, 0));

    positions(1) = 1;
    prepared.run();
    CHECK(values_of(second) == values{1, 2, 3, 0});
  });
}

TEST_CASE("bad options and empty plans throw", "[core]") {
  vector x({2}, {1, 2});
  CHECK_ERROR(eval({.threads = -1}, into(x, x + 1)), "threads", "-1");
  CHECK_ERROR(eval({.tile_bytes = -1}, into(x, x + 1)), "tile_bytes", "-1");
  CHECK_ERROR(eval({.instruction_set = "abacus"}, into(x, x + 1)), "abacus");
  CHECK_ERROR(plan().run(), "plan", "empty");
  CHECK(values_of(x) == values{1, 2});
  STATIC_REQUIRE(std::movable<plan>);
  STATIC_REQUIRE(!std::copyable<plan>);
}

TEST_CASE("an overflowed gradient skips a step that is evaluated with its check", "[core]") {
  in_every_mode([](const options& mode) {
    vector gradient({2}, {1, std::numeric_limits<float>::infinity()});
    vector weights({2}, {5, 6});
    vector moment({2}, {2, 2});
    tensor<bool, 0> ok;
    const auto finite = all_finite(gradient);
    const auto next = moment + gradient;
    plan step = prepare(mode, into(ok, finite), into(moment, where(finite, next, moment)),
                        into(weights, where(finite, weights - next, weights)));
    step.run();
    CHECK(values{1.0 * ok(), weights(0), weights(1), moment(0), moment(1)} ==
          values{0, 5, 6, 2, 2});
    gradient(1) = 3;
    step.run();
    CHECK(values{1.0 * ok(), weights(0), weights(1), moment(0), moment(1)} ==
          values{1, 2, 1, 3, 5});
  });
}

// Not tagged: two thousand million elements take minutes under an emulator or a sanitizer.
TEST_CASE("indices do not stop at 32 bits") {
  CHECK(eval(sum(broadcast_to(1.0, {65536, 32769})))() == 2147549184.0);
}

}  // namespace
}  // namespace weft::test
