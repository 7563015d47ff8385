// Many tiny groups, samples and lookups, which share vectors and kernel calls.
#include "support/testing.hpp"

#include "dsl/random_memory.hpp"

#include <weft/reference.hpp>

namespace weft::test {
namespace {

void check_against_reference(dice& random, const auto& y) {
  const options mode = random.mode();
  INFO(describe(mode));
  check_close(values_of(eval(mode, y)), values_of(reference(y)), 1e-5);
}

/// One long axis and two short ones, in any order.
shape3 thin_shape(dice& random) {
  const shape3 extents{random.between(60, 400), random.between(1, 5), random.between(1, 18)};
  const shape3 order = random.permutation();
  return {on(extents, order[0]), on(extents, order[1]), on(extents, order[2])};
}

TEST_CASE(
    "every second, third or fourth element, or all of them backwards, are read to the edge of a "
    "page",
    "[core]") {
  for (const options& mode : every_mode()) {
    for (const index_t step : {-1, 2, 3, 4}) {
      for (index_t count = 1; count < 40; ++count) {
        const guarded_block block((count - 1) * std::abs(step) + 1, count % 2 == 0);
        std::iota(block.floats.begin(), block.floats.end(), 0.0F);
        const index_t first = step > 0 ? 0 : count - 1;
        std::vector<double> expected(static_cast<std::size_t>(count));
        for (index_t i = 0; i < count; ++i)
          expected.begin()[i] = static_cast<double>(first + i * step);
        CHECK(values_of(eval(mode, view(block.floats.data() + first, {count}, {step}))) ==
              expected);
      }
    }
  }
}

TEST_CASE("thin shapes are right with any strides", "[core]") {
  for_each_seed(60, [](dice& random) {
    random_memory memory(random);
    const shape3 shape = thin_shape(random);
    const view3 x = memory.input(shape);
    const int axis = random.between(0, 2);
    tensor<int, 1> lengths({shape[axis == 0 ? 1 : 0]}), indices({random.between(1, 70)});
    for (int& each : lengths) each = random.between(0, on(shape, axis));
    for (int& each : indices) each = random.between(0, on(shape, axis) - 1);
    const auto patches =
        windows(x, axis, std::min<index_t>(on(shape, axis), 3), random.between(1, 3));
    check_against_reference(random, max(patches, axes(3)));
    check_against_reference(random, sum(patches * 2, axes(3)));
    check_against_reference(random, variance(ragged(x, lengths, axis), axes(random.between(0, 2))));
    check_against_reference(random, sequence_mask(x, lengths, {.value = 7, .axis = axis}));
    check_against_reference(random, gather(x, indices, {axis}));
  });
}

TEST_CASE("a few columns are pooled and copied up to the edge of a page", "[core]") {
  for (const options& mode : every_mode()) {
    for (index_t width = 1; width < 70; width += 1 + width / 20) {
      INFO(describe(mode) << ", width " << width);
      const auto values = random_tensor<float>({3, 40, width}, 1);
      const guarded_block block(values.size(), width % 3 != 0);
      std::ranges::copy(values, block.floats.begin());
      const auto x = view(block.floats.data(), values.shape());
      const tensor<int, 1> lengths({3}, {0, 17, 40});
      const auto check = [&](const auto& y) {
        check_close(values_of(eval(mode, y)), values_of(reference(y)), 1e-5);
      };
      check(max(x, axes(1)));
      check(variance(ragged(x, lengths, 1), axes(1)));
      check(slice(x, 2, width / 2, width));
    }
  }
}

TEST_CASE("scans and searches of thin shapes do not depend on the strides", "[core]") {
  for_each_seed(80, [](dice& random) {
    random_memory memory(random);
    const shape3 shape = thin_shape(random);
    const view3 x = memory.input(shape), factors = memory.input(shape);
    const scan_params p{random.between(0, 2), random.between(0, 1) == 1, random.between(0, 1) == 1};
    const options mode = random.mode();
    INFO(describe(mode));
    const tensor<float, 3> dense = x;
    CHECK(values_of(eval(mode, cumsum(x, p))) == values_of(eval(mode, cumsum(dense.share(), p))));
    check_against_reference(random, cumsum(x, p));
    check_against_reference(random, cumsum(cast<double>(x), p));
    check_against_reference(random, linear_scan(factors / 8, x, p));
    check_against_reference(random, argmax(x, p.axis));
    tensor<int, 1> indices({on(shape, p.axis)});
    for (int& each : indices) each = random.between(0, on(shape, p.axis) - 1);
    check_against_reference(random, scatter_add(factors, indices, x, {p.axis}));
  });
}

TEST_CASE("any and all see one truth value among many, whatever its byte") {
  const index_t position = GENERATE(0, 127, 128, 700, 999);
  std::vector<unsigned char> bytes(1000);
  const auto flags = view(reinterpret_cast<const bool*>(bytes.data()), {1000});
  check_values(any(flags), {0});
  bytes.begin()[position] = 0x80;
  check_values(any(flags), {1});
  std::ranges::fill(bytes, 2);
  check_values(all(flags), {1});
  bytes.begin()[position] = 0;
  check_values(all(flags), {0});
}

TEST_CASE("an empty batch has no length to read", "[core]") {
  const tensor<float, 2> x({0, 4});
  const tensor<int, 1> lengths({0});
  check_values(sum(ragged(x, lengths, 1), axes(0)), {0, 0, 0, 0});
  check_values(sum(gemm2(ragged(x, lengths, 1), x, {.transpose_a = true})), {0});
}

}  // namespace
}  // namespace weft::test
