// Scratch stays small on long axes, and the schedules that see to that give the same answers.
#include "support/testing.hpp"

#include <weft/reference.hpp>

namespace weft::test {
namespace {

constexpr index_t mebibyte = 1 << 20;

/// A shape with no memory, for work that is only explained.
template <std::size_t Rank>
tensor_view<const float, Rank> imagined(const extent (&shape)[Rank]) {
  return {nullptr, detail::to_shape(shape)};
}

index_t scratch_of(const auto& y) { return explain({.threads = 2}, y).scratch_bytes; }

std::vector<std::string> stage_names(const explanation& report) {
  std::vector<std::string> names;
  for (const auto& each : report.passes) {
    for (const auto& member : each.stages) names.push_back(member.name);
  }
  return names;
}

TEST_CASE("attention, a wide hidden layer and a large vocabulary take at most 32 MiB") {
  for (const index_t steps : {4096, 8192, 100'000}) {
    const auto x = imagined({1, 12, steps, 64});
    CHECK(scratch_of(gemm2(softmax(gemm2(x, x, {.transpose_b = true})), x)) <= 32 * mebibyte);
  }
  for (const index_t width : {8192, 1 << 20}) {
    const auto hidden = relu(gemm2(imagined({16384, 2048}), imagined({2048, width})));
    CHECK(scratch_of(gemm2(hidden, imagined({width, 2048}))) <= 32 * mebibyte);
  }
  const auto logits = gemm2(imagined({6400, 768}), imagined({50257, 768}), {.transpose_b = true});
  CHECK(scratch_of(max(log_softmax(logits), axes(1))) <= 32 * mebibyte);
}

TEST_CASE("a tile does not outgrow the cache merely to read an input once") {
  const auto x = imagined({3, 100, 100, 320});
  CHECK(explain(group_norm(x, 1, 0, {.num_groups = 32, .axis = -1})).passes.size() == 2);
}

TEST_CASE("softmax takes each power once") {
  const auto x = imagined({8, 100});
  CHECK(explain(softmax(x)).flops == 5 * x.size());  // max, subtract, exp, add, multiply
}

TEST_CASE("a hidden layer that is summed in pieces gives the same bits, also in place") {
  const auto start = random_tensor<float>({13, 6}, 1);
  const auto up = random_tensor<float>({6, 1300}, 2),
             down = random_tensor<float>({1300, 6}, 3, -0.1, 0.1);
  tensor<float, 2> x = start;
  const auto layers = gemm2(relu(gemm2(softmax(x), up)), down);
  const auto check = [&](const auto& y) {
    for (const options& mode : every_mode()) {
      INFO(describe(mode));
      const auto whole = eval({.fuse = false, .instruction_set = mode.instruction_set}, y);
      check_close(values_of(whole), values_of(reference(y)), 1e-5);
      eval(mode, into(x, y));
      CHECK(values_of(x) == values_of(whole));
      x = start;
    }
  };
  check(layers);
  check(x + layers);
  const auto stages = explain({.tile_bytes = 1000}, layers).passes.back().stages;
  CHECK(stages.back().tile.back() == 512);
}

TEST_CASE("a destination that is summed into does not hold what is read after the sum") {
  const auto x = random_tensor<float>({4096, 512}, 1), w = random_tensor<float>({512, 512}, 2);
  const auto up = random_tensor<float>({512, 1100}, 3),
             down = random_tensor<float>({1100, 512}, 4, -0.01, 0.01);
  const auto p = gemm2(x, w);
  const auto layers = gemm2(relu(gemm2(x, up)), down);
  const auto score = max(p - mean(p, axes(0), keepdims), axes(1)) + max(layers, axes(1));
  check_close(values_of(std::get<0>(eval(score, layers))), values_of(eval({.fuse = false}, score)),
              1e-5);
}

TEST_CASE("narrow indices are widened a tile at a time") {
  const tensor<std::uint8_t, 1> many({2'000'000});
  CHECK(scratch_of(gather(imagined({256}), many)) < 2 * mebibyte);
}

TEST_CASE("a deep, thin product uses every thread, with the same bits") {
  const auto a = random_tensor<float>({3, 70'001}, 1),
             b = random_tensor<float>({70'001, GENERATE(2, 20)}, 2);
  const tensor<int, 1> lengths({3}, {0, 9000, 70'001});
  CHECK(explain({.threads = 4}, gemm2(a, b)).passes[0].threads == 4);
  CHECK(values_of(eval({.threads = 1}, gemm2(a, b))) ==
        values_of(eval({.threads = 4}, gemm2(a, b))));
  check_values(gemm2(a, b, {.alpha = 0.01}), values_of(reference(gemm2(a, b, {.alpha = 0.01}))));
  const auto padded = gemm2(ragged(a, lengths, 1), b, {.alpha = 0.01});
  check_values(padded, values_of(reference(padded)));
}

TEST_CASE("a product that is summed over its batch is one deeper product") {
  const auto a = random_tensor<float>({2, 5, 7, 7}, 1), b = random_tensor<float>({2, 5, 7, 9}, 2);
  const auto products = gemm2(a, b, {.transpose_a = GENERATE(true, false), .alpha = 2});
  for (const int axis : {0, 1, 2})
    check_values(sum(products, axes(axis)), values_of(reference(sum(products, axes(axis)))));
  check_values(sum(products, axes(0, 1)), values_of(reference(sum(products, axes(0, 1)))));
  CHECK(stage_names(explain(sum(gemm2(a, b, {.transpose_a = true}), axes(0, 1)))) ==
        std::vector<std::string>{"gemm2"});
  CHECK(explain(products, sum(products, axes(0))).gemm_flops == explain(products).gemm_flops);
}

TEST_CASE("tiny products, and a few rows by a large transposed b, keep their bits") {
  const auto [batch, m, k, n] =
      GENERATE(std::array{150, 2, 2, 2}, std::array{37, 3, 5, 4}, std::array{1, 21, 700, 300});
  const auto a = random_tensor<float>({batch, m, k}, 1), b = random_tensor<float>({batch, n, k}, 2);
  for (const options& mode : every_mode()) {
    const auto packed = prepare(mode, gemm2(a, constant(b), {.transpose_b = true, .alpha = 0.3}));
    packed.run();
    CHECK(values_of(eval(mode, gemm2(a, b, {.transpose_b = true, .alpha = 0.3}))) ==
          values_of(std::get<0>(packed.results)));
  }
}

TEST_CASE("a sum over samples and long planes takes each plane by itself") {
  const auto x = random_tensor<float>({3, 5, 33, 32}, 1);
  check_values(sum(x, axes(0, 2, 3)), values_of(reference(sum(x, axes(0, 2, 3)))));
  CHECK(stage_names(explain(sum(x, axes(0, 2, 3)))) == std::vector<std::string>{"sum", "merge"});
}

TEST_CASE("a chain of concats is one copy") {
  const tensor<float, 2> a({1, 2}, {1, 2}), b({1, 1}, {3});
  const auto chain = concat(b, concat(concat(a, b, {1}), a, {1}), {1});
  check_values(chain, {3, 1, 2, 3, 1, 2});
  CHECK(stage_names(explain(chain)) == std::vector<std::string>{"concat"});
  check_values(concat(concat(b, b, {1}), a), {3, 3, 1, 2});
}

TEST_CASE("an update in place through reshape takes no buffer") {
  tensor<float, 2> x({600, 1000});
  std::ranges::fill(x, 1.0F);
  const auto check = [&](const auto& sink) {
    const explanation report = explain(sink);
    CHECK(report.buffers.empty());
    CHECK(stage_names(report).size() == 1);
    eval(sink);
  };
  check(into(x, reshape(reshape(x, {-1}) + 1, {600, 1000})));
  check(into(reshape(x, {-1}), reshape(x + 1, {-1})));
  check(into(x, reshape(reshape(x, {20, 30, 1000}) + 1, {600, 1000})));
  CHECK(std::ranges::count(x, 4.0F) == x.size());
}

TEST_CASE("thousands of sinks each get their own result, and an overlap among them is found") {
  constexpr index_t count = 3000;
  const auto x = random_tensor<float>({count + 1, 2}, 1);
  tensor<float, 2> y = x;
  const auto shifted = [&](index_t row) {
    return into(slice(y, 0, row + 1, row + 2), slice(y, 0, row, row + 1) * 2);
  };
  std::vector<decltype(shifted(0))> sinks;
  sinks.reserve(count + 1);
  for (index_t row = 0; row < count; ++row) sinks.push_back(shifted(row));
  eval(sinks);
  CHECK(values_of(eval(slice(y, 0, 1, count + 1))) == values_of(eval(slice(x, 0, 0, count) * 2)));
  sinks.push_back(shifted(7));
  CHECK_THROWS_WITH(eval(sinks), "into: destinations 7 and 3000 overlap");
}

}  // namespace
}  // namespace weft::test
