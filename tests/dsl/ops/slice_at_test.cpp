// Slices at a position that each run reads, and models whose depth is a run-time number.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/random_memory.hpp"

namespace weft::test {
namespace {

using matrix = tensor<float, 2>;

TEST_CASE("slice_at and update_at do what slice does at that position") {
  for_each_seed(40, [](dice& random) {
    const auto side = [&] { return random.among({1, 3, 20, 70}); };
    const auto x = random_tensor<float>({side(), side(), side()}, 1);
    const int axis = random.between(0, 2), extent = static_cast<int>(x.shape().begin()[axis]);
    const int count = random.between(0, extent), start = random.between(0, extent - count);
    const tensor<int, 0> position({}, {start});
    const tensor<float, 3> part = slice(x, axis, start, start + count) * 2;
    check_values(slice_at(x * 2, axis, position, count), values_of(part), 0);
    check_reference(x | slice_at(axis - 3, start, count), 0);

    tensor<float, 3> expected = x;
    slice(expected, axis, start, start + count) = part;
    check_values(update_at(x, axis, position, part), values_of(expected), 0);
    check_reference(update_at(x * 3, axis, position, part + 1) * 2);
    for (const options& mode : every_mode()) {
      tensor<float, 3> a = x, b = x;
      eval(mode, into(slice_at(a, axis, position, count), slice_at(a, axis, position, count) * 2),
           into(b, update_at(b, axis, position, part)));
      check_close(values_of(a), values_of(expected), 0);
      check_close(values_of(b), values_of(expected), 0);
    }
  });
}

TEST_CASE("a plan reads its position at each run, and may advance it", "[core]") {
  tensor<float16, 2> cache({3, 2});
  tensor<index_t, 0> position;
  const matrix row({1, 2}, {1, 2});
  tensor<float, 0> before;
  const plan step = prepare(into(slice_at(cache, 0, position, 1), row * cast<float>(position + 1)),
                            into(before, sum(cache)), into(position, position + 1));
  for (int k = 0; k < 3; ++k) step.run();
  CHECK(values_of(cache) == std::vector<double>{1, 2, 2, 4, 3, 6});
  CHECK(before() == 9);
  CHECK_ERROR(step.run(), "slice_at", "position is 3", "0 to 2");
  CHECK(position() == 3);
  position() = -1;
  CHECK_ERROR(step.run(), "position is -1");
  CHECK(before() == 9);
}

TEST_CASE("a slice may be moved within its own tensor") {
  for (const options& mode : every_mode()) {
    tensor<int, 1> a({5}, {1, 2, 3, 4, 5}), b = a;
    eval(mode, into(slice_at(a, 0, 1, 4), slice(a, 0, 0, 4)),
         into(b, update_at(b, 0, 1, slice(b, 0, 0, 4))));
    CHECK(values_of(a) == std::vector<double>{1, 1, 2, 3, 4});
    CHECK(values_of(b) == values_of(a));
  }
}

TEST_CASE("writing a cache takes no buffer of its size, whoever reads it") {
  tensor<float, 3> cache({4, 4096, 64});
  const auto x = random_tensor<float>({4, 1, 64}, 1);
  tensor<float, 3> y({4, 1, 64});
  const tensor<int, 0> position({}, {5});
  const auto attend = [&](const auto& keys) {
    return gemm2(softmax(causal(gemm2(x, keys, {.transpose_b = true}), position)), keys);
  };
  const auto updated = update_at(cache, 1, position, x * 2);
  for (const explanation& report :
       {explain(into(cache, updated), into(y, attend(updated))),
        explain(into(slice_at(cache, 1, position, 1), x * 2), into(y, attend(cache)))}) {
    for (const auto& each : report.buffers) CHECK(each.bytes < cache.size());
    CHECK(report.gemm_flops == 2 * 2 * 4 * 6 * 64);
  }
}

TEST_CASE("slices that cannot fit are refused as they are made") {
  const matrix x({3, 2});
  CHECK_ERROR(slice_at(x, 0, 0, 4), "slice_at", "count is 4");
  CHECK_ERROR(slice_at(x, 2, 0, 1), "slice_at", "axis");
  CHECK_ERROR(update_at(x, 0, 0, matrix({1, 3})), "update_at", "[1, 3]", "[3, 2]");
}

TEST_CASE("any_expression builds a model in a loop, and computes each layer once") {
  auto x = random_tensor<float>({5, 8}, 1);
  const auto w = random_tensor<float>({8, 8}, 2, -0.1, 0.1);
  const auto layer = [&](const auto& h) { return h + tanh(gemm2(h, w)); };
  any_expression deep = x;
  for (int k = 0; k < 60; ++k) deep = layer(deep);
  x(0, 0) = 2;
  matrix expected = x;
  for (int k = 0; k < 60; ++k) expected = reference(layer(expected));
  check_values(deep, values_of(expected), 1e-4);
  CHECK(explain(deep).gemm_flops == 60 * 2 * 5 * 8 * 8);
  check_values(any_expression(sum(w * 0 + 1)) + 1, {65});
}

TEST_CASE("the first layers of a deep model fuse as the last do") {
  const matrix w({1024, 1024});
  const auto passes_of = [&](int layers) {
    any_expression h = matrix({1, 1024});
    for (int k = 0; k < layers; ++k) h = h + gemm2(rms_norm(h, 1), w);
    return std::ssize(explain(h).passes);
  };
  CHECK(passes_of(400) - passes_of(200) == 20 * (passes_of(20) - passes_of(10)));
}

}  // namespace
}  // namespace weft::test
