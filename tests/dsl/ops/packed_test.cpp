// Packed, quantized and half-precision weights, and the precisions of a product.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"
#include "dsl/random_memory.hpp"
#include "kernels/gemm/dots.hpp"

namespace weft::test {
namespace {

using matrix = tensor<float, 2>;
constexpr float infinity = std::numeric_limits<float>::infinity();

/// The bfloat16 instruction is tested wherever it exists, even if it would be slower.
[[maybe_unused]] const bool tests_all_dots = detail::takes_slow_dots = true;

/// What quantizing does to each weight, by the manual's words.
matrix rounded(const matrix& w, int bits, index_t group) {
  const auto [depth, columns] = w.shape();
  if (group == 0) group = depth;
  matrix result(w.shape());
  for (index_t n = 0; n < columns; ++n) {
    for (index_t first = 0; first < depth; first += group) {
      const index_t end = std::min(first + group, depth);
      float largest = 0;
      for (index_t k = first; k < end; ++k) largest = std::max(largest, std::abs(w(k, n)));
      const float scale = largest / (bits == 8 ? 127.0F : 7.0F);
      for (index_t k = first; k < end && scale > 0; ++k)
        result(k, n) = std::nearbyint(w(k, n) / scale) * scale;
    }
  }
  return result;
}

void check_same_bits(const expression auto& narrow, const expression auto& wide) {
  for (const options& mode : every_mode()) {
    INFO(describe(mode));
    check_close(values_of(eval(mode, narrow)), values_of(eval(mode, wide)), 0);
  }
}

struct operands {
  explicit operands(dice& random)
      : x(random_tensor<float>(
            {random.among({1, 2, 3, 7, 9, 20}), random.among({1, 5, 32, 77, 1100})}, 1)),
        w(random_tensor<float>({x.shape()[1], random.among({1, 3, 16, 64, 75, 130})}, 2)) {
    UNSCOPED_INFO(x.shape()[0] << " x " << w.shape()[0] << " x " << w.shape()[1]);
  }
  matrix x, w;
};

TEMPLATE_TEST_CASE("half weights give the bits of the same weights in float", "[core]", float16,
                   bfloat16) {
  for_each_seed(20, [](dice& random) {
    const auto [x, w] = operands(random);
    const tensor<TestType, 2> halves = w, turned = transpose(w);
    const matrix wide = halves, wide_turned = turned;
    const gemm2_params p{.alpha = 0.5}, q{.transpose_b = true};
    check_same_bits(gemm2(x, halves, p), gemm2(x, wide, p));
    check_same_bits(gemm2(x, turned, q), gemm2(x, wide_turned, q));
    check_same_bits(gemm2(x, pack(transpose(turned)), p), gemm2(x, wide, p));
    check_same_bits(gemm2(x, pack(wide), p), gemm2(x, wide, p));
    const auto ahead = prepare(gemm2(x, constant(halves), p));
    ahead.run();
    check_close(values_of(std::get<0>(ahead.results)), values_of(eval(gemm2(x, wide, p))), 0);
  });
}

TEST_CASE("a streamed half operand ends its sums while its pass is fetching") {
  const auto x = random_tensor<float>({1, 64}, 1);
  const auto w = random_tensor<bfloat16>({64, 100'000}, 2);
  const options tiled{.tile_bytes = 1 << 14};
  check_close(values_of(eval(tiled, gemm2(x * 1, w) * 1)),
              values_of(eval(gemm2(x, cast<float>(w)))), 0);
}

TEST_CASE("quantized weights are the rounded ones, and so are their products", "[core]") {
  for_each_seed(30, [](dice& random) {
    const auto [x, w] = operands(random);
    const quantize_params how{random.among({4, 8}), random.among({0, 1, 7, 32, 48, 2000})};
    INFO(how.bits << " bits in groups of " << how.group_size);
    const packed_weights<> narrow = quantize(w, how);
    const matrix expected = rounded(w, how.bits, how.group_size);
    check_values(dequantize(narrow), values_of(expected), 0);
    check_close(values_of(reference(narrow)), values_of(expected), 0);
    check_same_bits(gemm2(x, narrow), gemm2(x, expected));
  });
}

TEST_CASE("a reduced precision stays within what rounding the operands allows", "[core]") {
  for_each_seed(30, [](dice& random) {
    const auto [x, w] = operands(random);
    // With whole steps that reach 127 in every 16, narrowing changes nothing: the answer is exact.
    matrix steps = round(x * 126);
    for (index_t i = 0; i < steps.size(); ++i) {
      if (i % x.shape()[1] % 16 == 0) steps.data()[i] = i % 3 == 0 ? -127 : 127;
    }
    const auto narrow = quantize(w, {random.among({4, 8}), random.among({0, 16, 32, 48, 7})});
    const gemm2_params in_bytes{.alpha = 1.0 / 128, .precision = precision::int8};
    const gemm2_params in_halves{.alpha = 1.0 / 128, .precision = precision::bfloat16};
    const tensor<bfloat16, 2> halves = w;
    check_reference(gemm2(steps, narrow, in_bytes), 1e-4);
    check_reference(gemm2(steps, pack(halves), in_halves), 1e-4);
    // Otherwise each term of a row is off by at most half a step of 1 / 127.
    const double bound = static_cast<double>(x.shape()[1]) / 254 / 128;
    check_values(gemm2(x, narrow, in_bytes), values_of(reference(gemm2(x, narrow, in_bytes))),
                 bound);
  });
}

TEST_CASE("bfloat16 precision takes plain operands, batches and convolutions", "[core]") {
  const auto halves = [](const auto& x) { return eval(cast<float>(cast<bfloat16>(x))); };
  const auto x = halves(random_tensor<float>({2, 100, 67}, 1)),
             w = halves(random_tensor<float>({2, 70, 67}, 2));
  check_reference(gemm2(x, w, {.transpose_b = true, .precision = precision::bfloat16}), 1e-5);
  const auto image = halves(random_tensor<float>({2, 6, 7, 12}, 3));
  const auto filters = halves(random_tensor<float>({18, 6, 3, 3}, 4));
  check_reference(conv(image, filters,
                       {.padding = 1, .groups = 2, .axis = -1, .precision = precision::bfloat16}));
  check_reference(conv(image, filters, {.stride = 2, .precision = precision::bfloat16}));
  check_reference(conv(image, filters, {.precision = precision::int8}));
}

TEST_CASE("sums of bytes never saturate, and a row that is not finite stays so", "[core]") {
  const index_t depth = 70'000;
  matrix x = broadcast_to(1.0F, {4, depth});
  x(1, 5) = infinity;
  x(2, depth - 1) = std::nanf("");
  slice(x, 0, 3, 4) = 0;
  const auto ones = quantize(broadcast_to(1.0F, {depth, 64}), {.group_size = 0});
  for (const options& mode : every_mode()) {
    const matrix y = eval(mode, gemm2(x, ones, {.precision = precision::int8}));
    CHECK(std::abs(y(0, 15) - 70'000) < 1);
    CHECK_FALSE(std::isfinite(y(1, 0)));
    CHECK_FALSE(std::isfinite(y(2, 7)));
    CHECK(y(3, 3) == 0);
  }
}

TEST_CASE("quantize keeps zeros and extremes, and names what it refuses") {
  const matrix extremes({2, 3}, {0, 3e38F, 1e-36F, 0, -3e38F, -1e-36F});
  check_values(quantize(extremes, {.bits = 4}), values_of(rounded(extremes, 4, 32)), 0);
  CHECK(eval(all_finite(quantize(matrix({1, 1}, {std::numeric_limits<float>::max()}))))());
  CHECK(explain(quantize(extremes)).tree.starts_with("packed {8 bits in groups of 2}"));
  matrix w({40, 200});
  w(39, 3) = infinity;
  w(33, 150) = std::nanf("");
  CHECK_ERROR(quantize(w), "quantize", "[33, 150]", "finite");
  CHECK_ERROR(quantize(w, {.bits = 5}), "bits is 5");
  CHECK_ERROR(quantize(w, {.group_size = -1}), "group_size is -1");
  check_values(gemm2(matrix({2, 0}), quantize(matrix({0, 2}))), {0, 0, 0, 0});
  CHECK(eval(gemm2(matrix({2, 3}), pack(matrix({3, 0})))).size() == 0);
}

TEST_CASE("weights stay narrow, in their own memory or in a plan's") {
  auto w = random_tensor<bfloat16>({1024, 1000}, 1);
  const auto x = random_tensor<float>({1, 1024}, 2);
  const auto halves = pack(w);
  CHECK(halves.bytes() == 2 * w.size());
  CHECK(pack(w * 2).bytes() == 4 * w.size());
  CHECK(pack(cast<double>(w)).bytes() == 8 * w.size());
  CHECK(quantize(w).bytes() == w.size() + w.size() / 32 * 4);
  CHECK(quantize(w, {.bits = 4, .group_size = 0}).bytes() == w.size() / 2 + 4000);
  CHECK(explain({.threads = 1}, gemm2(x, halves)).scratch_bytes < w.size() / 10);
  CHECK(explain({.threads = 1}, gemm2(x, constant(w))).scratch_bytes < 21 * w.size() / 10);
  const matrix before = gemm2(x, w);
  w = w * 0;
  check_close(values_of(eval(gemm2(x, halves))), values_of(before), 0);
}

TEST_CASE("packed weights take padding, batches, views and many rows") {
  auto x = random_tensor<float>({3, 200, 530}, 1);
  const auto narrow = quantize(random_tensor<float>({530, 70}, 2));
  const tensor<int, 1> rows({3}, {200, 0, 13}), terms({3}, {530, 7, 513});
  check_reference(gemm2(x, narrow) | relu() | sequence_mask(rows, {.axis = 1}), 1e-4);
  CHECK(explain(gemm2(x, narrow) | sequence_mask(rows, {.axis = 1})).gemm_flops ==
        2 * 213 * 530 * 70);
  check_reference(gemm2(ragged(x, terms, 2), narrow), 1e-4);
  const auto few = eval(slice(x, 1, 0, 9));
  check_reference(gemm2(causal(few), narrow), 1e-4);
  check_reference(sum(gemm2(few, narrow), axes(0)), 1e-4);
  check_reference(gemm2(cast<float16>(transpose(few, {0, 2, 1})), narrow, {.transpose_a = true}),
                  1e-4);
  check_reference(gemm2(few, slice(narrow, 1, 3, 60)), 1e-4);
  check_reference(gemm2(slice(few, 2, 0, 70), narrow, {.transpose_b = true}), 1e-4);
  const auto exact = random_tensor<double>({530, 70}, 3);
  check_same_bits(gemm2(cast<double>(few), pack(exact)), gemm2(cast<double>(few), exact));
}

TEST_CASE("gather reads the rows or the columns of a packed table, and no others") {
  const auto table = quantize(random_tensor<float>({70, 130}, 1), {.bits = 4});
  const tensor<int, 2> ids({2, 3}, {69, 0, 33, 33, 64, 7});
  check_reference(gather(table, ids), 0);
  check_reference(gather(table, ids, {.axis = 1}), 0);
  check_reference(gather(transpose(table), ids * 1), 0);
  const explanation report = explain(gather(transpose(table), ids));
  for (const auto& each : report.passes.back().stages) CHECK(each.name != "unpack");
  CHECK_ERROR(eval(gather(table, ids + 1)), "gather", "index 70");
}

}  // namespace
}  // namespace weft::test
