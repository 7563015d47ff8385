// `plan::rebind` points a plan at other memory, or throws and leaves it as it was.
#include "support/testing.hpp"

#include <weft/reference.hpp>

namespace weft::test {
namespace {

TEST_CASE("a plan reads and writes the tensors that it is rebound to", "[core]") {
  const index_t rows = GENERATE(2, 300);
  const auto w = random_tensor<float>({20, 24}, 1);
  const auto pipeline = [&](const auto& x, const auto& lengths) {
    return gemm2(x, constant(w)) | layer_norm(1, 0) | sequence_mask(lengths, {.axis = 1});
  };
  const auto x = random_tensor<float>({2, rows, 20}, 2);
  const tensor<int, 1> lengths({2}, {1, 2});
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    tensor<float, 3> out({2, rows, 24});
    plan prepared = prepare(mode, into(out, pipeline(x, lengths)));
    for (int run = 0; run < 3; ++run) prepared.run();
    const auto first = out;

    const auto other_x = random_tensor<float>({2, rows, 20}, 3);
    const tensor<int, 1> other_lengths({2}, {1, 2});
    tensor<float, 3> other_out({2, rows, 24});
    prepared.rebind(x, other_x);
    prepared.rebind(lengths, other_lengths);
    prepared.rebind(out, other_out);
    prepared.run();
    check_close(values_of(other_out), values_of(reference(pipeline(other_x, other_lengths))), 1e-4);
    CHECK(values_of(out) == values_of(first));

    prepared.rebind(other_x, x);
    prepared.run();
    CHECK(values_of(other_out) == values_of(first));
  }
}

TEST_CASE("views of a rebound tensor follow it, and the plan keeps the new one alive", "[core]") {
  const tensor<int, 1> x({4}, {1, 2, 3, 4});
  tensor<int, 1> out({2});
  plan prepared = prepare(into(out, slice(x, 0, 0, 2) * 10 + slice(x, 0, 2, 4)));
  prepared.rebind(x, tensor<int, 1>({4}, {5, 6, 7, 8}));
  prepared.run();
  CHECK(values_of(out) == std::vector<double>{57, 68});
}

TEST_CASE("a tensor that is updated in place moves as a whole", "[core]") {
  tensor<int, 1> x({2}, {1, 2});
  tensor<int, 1> y({2}, {10, 20});
  plan prepared = prepare(into(x, x + 1));
  prepared.rebind(x, y);
  prepared.run();
  CHECK(values_of(x) == std::vector<double>{1, 2});
  CHECK(values_of(y) == std::vector<double>{11, 21});
}

TEST_CASE("a rebind that cannot be honoured changes nothing", "[core]") {
  const tensor<float, 2> x({2, 2}, {1, 2, 3, 4});
  const tensor<float, 2> w({2, 2}, {0, 1, 1, 0});
  tensor<float, 2> out({2, 2}), other({2, 2}), wide({2, 3});
  plan prepared = prepare(into(out, gemm2(x, constant(w))));

  CHECK_ERROR(prepared.rebind(other, other), "does not use");
  CHECK_ERROR(prepared.rebind(w, other), "constant");
  CHECK_ERROR(prepared.rebind(x, wide), "[2, 3]");
  CHECK_ERROR(prepared.rebind(x, tensor_view<float, 2>(other.data(), {2, 2}, {1, 2})), "strides");
  CHECK_ERROR(prepared.rebind(out, std::as_const(other)), "const");
  CHECK_ERROR(prepared.rebind(x, out), "another schedule");
  CHECK_ERROR(plan().rebind(x, other), "empty");

  prepared.run();
  CHECK(values_of(out) == std::vector<double>{2, 1, 4, 3});
}

}  // namespace
}  // namespace weft::test
