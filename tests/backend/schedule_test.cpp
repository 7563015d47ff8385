// What the scheduler promises, read from `explain`: passes, scratch, work done and bytes moved.
#include "support/testing.hpp"

namespace weft::test {
namespace {

constexpr index_t mebibyte = 1 << 20;
const options two_threads{.threads = 2};

/// Memory that is explained but never read, so that its pages cost nothing.
template <std::size_t Rank>
tensor<float, Rank> untouched(const extent (&shape)[Rank]) {
  return {detail::uninitialized{}, detail::to_shape(shape)};
}

/// 1, 8, 15, ..., wrapping at `longest`.
tensor<int, 1> uneven_lengths(int samples, int longest) {
  tensor<int, 1> lengths({samples});
  for (int k = 0; k < samples; ++k) lengths(k) = 1 + 7 * k % longest;
  return lengths;
}

index_t sum_of_powers(const tensor<int, 1>& lengths, int power) {
  index_t total = 0;
  for (const index_t length : lengths) total += power == 1 ? length : length * length;
  return total;
}

/// Those that do more than check lengths.
std::ptrdiff_t working_passes(const explanation& report) {
  return std::ranges::count_if(report.passes, [](const explanation::pass& each) {
    return !each.stages.empty() && !each.stages.back().name.starts_with("check");
  });
}

std::ptrdiff_t stages_named(const explanation& report, const std::string& name) {
  std::ptrdiff_t count = 0;
  for (const explanation::pass& each : report.passes) {
    count += std::ranges::count(each.stages, name, &explanation::stage::name);
  }
  return count;
}

/// [samples, tokens, 256] by [256, 256], normalized and masked.
explanation main_pipeline(const options& mode, const tensor<int, 1>& lengths, int tokens,
                          const group_norm_params& norm = {8, 1e-5, -1, 2}) {
  const tensor<float, 1> gamma({256});
  return explain(mode, gemm2(untouched({lengths.size(), tokens, 256}), untouched({256, 256})) |
                           group_norm(gamma, gamma, norm) | sequence_mask(lengths, {.axis = 1}));
}

TEST_CASE("the main pipeline is one pass that never multiplies a padded row") {
  const auto lengths = uneven_lengths(32, 128);
  const explanation fused = main_pipeline(two_threads, lengths, 128);
  INFO(fused);
  CHECK(working_passes(fused) == 1);
  CHECK(fused.buffers.empty());
  CHECK(fused.gemm_flops == 2 * sum_of_powers(lengths, 1) * 256 * 256);

  const explanation unfused = main_pipeline({.fuse = false}, lengths, 128);
  CHECK(working_passes(unfused) > 2);
  CHECK(unfused.gemm_flops == index_t{2} * 32 * 128 * 256 * 256);
  CHECK(unfused.bytes_moved > 2 * fused.bytes_moved);
}

TEST_CASE("a statistic of each token's groups is stored once for each group") {
  const explanation report =
      explain({.fuse = false}, group_norm(untouched({4096, 256}), 1, 0, {4}));
  REQUIRE(report.buffers.size() == 1);
  CHECK(report.buffers[0].bytes == index_t{4} * 4096 * 4 * 4);  // Centre, scale, offset and mean
}

TEST_CASE("padding that feeds a statistic is still multiplied") {
  const explanation report =
      main_pipeline(two_threads, uneven_lengths(32, 128), 128, {8, 1e-5, -1});
  CHECK(report.gemm_flops == index_t{2} * 32 * 128 * 256 * 256);
}

TEST_CASE("a sample of length 0 is not multiplied, even for a statistic over its time") {
  const tensor<int, 1> lengths({4}, {0, 5, 0, 0});
  const int tokens = GENERATE(16, 1024);
  const explanation report = main_pipeline(two_threads, lengths, tokens, {8, 1e-5, -1});
  CHECK(report.gemm_flops == index_t{2} * tokens * 256 * 256);
}

TEST_CASE("a result of 256 MiB takes under 16 MiB of scratch, however large its groups") {
  const auto [samples, batch_axes] =
      GENERATE(std::pair{2048, 2}, std::pair{2048, 1}, std::pair{2, 1}, std::pair{2048, 0});
  const int groups = GENERATE(1, 8, 256);
  const int tokens = (1 << 18) / samples;
  const explanation report = main_pipeline(two_threads, uneven_lengths(samples, tokens), tokens,
                                           {groups, 1e-5, -1, batch_axes});
  INFO(report);
  CHECK(report.scratch_bytes < 16 * mebibyte);
  CHECK(stages_named(report, "gemm2") == 1);
}

TEST_CASE("training batch norm over 256 MiB takes under 16 MiB of scratch") {
  const int axis = GENERATE(1, 2);
  const tensor<float, 1> ones({256});
  const auto h = gemm2(untouched({1024, 256, 64}), untouched({64, 256}));
  const explanation report =
      explain(two_threads, batch_norm(h, ones, ones, ones, ones, {.axis = axis}, training));
  INFO(report);
  CHECK(report.scratch_bytes < 16 * mebibyte);
  CHECK(report.gemm_flops == index_t{2} * 1024 * 256 * 64 * 256);
}

TEST_CASE("scratch stays flat at ten times the size") {
  const auto scratch = [](int samples) {
    return main_pipeline(two_threads, uneven_lengths(samples, 128), 128).scratch_bytes;
  };
  // All that grows is the checked copy of the lengths.
  CHECK(scratch(1280) <= scratch(128) + (1280 - 128) * index_t{sizeof(index_t)});
}

TEST_CASE("attention holds no full scores and multiplies no padding") {
  const auto q = untouched({8, 8, 256, 64});
  const auto k = untouched({8, 8, 256, 64});
  const auto v = untouched({8, 8, 256, 64});
  const auto lengths = eval(uneven_lengths(8, 256) * 5);
  const auto weights = softmax(ragged(gemm2(q, k, {.transpose_b = true}), lengths, 3));
  const auto attended = gemm2(ragged(weights, lengths, 3), ragged(v, lengths, 2));

  const explanation report = explain(two_threads, attended);
  INFO(report);
  CHECK(working_passes(report) == 1);
  CHECK(report.buffers.empty());
  CHECK(report.gemm_flops == sum_of_powers(lengths, 1) * 2 * 2 * 8 * 256 * 64);
  CHECK(explain(attended | sequence_mask(lengths, {.axis = 2})).gemm_flops ==
        sum_of_powers(lengths, 2) * 2 * 2 * 8 * 64);
}

TEST_CASE("a two-layer MLP holds no full hidden layer and multiplies no padding") {
  const auto lengths = uneven_lengths(32, 128);
  const auto x = untouched({32, 128, 256});
  const auto hidden = gelu(gemm2(x, constant(untouched({256, 1024}))) + untouched({1024}));
  const explanation report =
      explain(two_threads, (x + gemm2(hidden, constant(untouched({1024, 256})))) |
                               sequence_mask(lengths, {.axis = 1}));
  INFO(report);
  CHECK(working_passes(report) == 1);
  CHECK(report.buffers.empty());
  CHECK(report.gemm_flops == sum_of_powers(lengths, 1) * 2 * 2 * 256 * 1024);
}

TEST_CASE("a shared product or statistic is computed once") {
  const auto h = gemm2(untouched({500, 64}), untouched({64, 96}));
  const auto normalized = layer_norm(h * sigmoid(h), 1, 0);
  const explanation report = explain(normalized * normalized + h, sum(normalized));
  INFO(report);
  CHECK(report.gemm_flops == 2 * 500 * 64 * 96);
  CHECK(stages_named(report, "moments") == 1);
  CHECK(stages_named(explain(group_norm(h, 1, 0, {4}, output_mean_var)), "moments") == 1);
}

TEST_CASE("nodes of one type but different values are each computed", "[core]") {
  const auto number = [](float x) { return tensor<float, 2>({1, 1}, {x}); };
  const auto a = number(2);
  const auto b = number(3);
  check_values(gemm2(a, b) - gemm2(number(5), number(7)), {-29}, 0);
  check_values(gemm2(a, b) - gemm2(a, b, {.alpha = 2}), {-6}, 0);
  check_values(sum(a + 1) - sum(a + 2), {-1}, 0);

  const tensor<float, 2> x({2, 2}, {1, 2, 3, 4});
  check_values(gemm2(x, x) - gemm2(x, x, {.transpose_b = true}), {2, -1, 4, -3}, 0);
  check_values(sum(x, axes(0)) - sum(x, axes(1)), {1, -1}, 0);
}

TEST_CASE("x - mean(x) reads x at most twice") {
  const index_t count = GENERATE(1000, 10'000'000);
  const auto x = untouched({count});
  const explanation report = explain(two_threads, x - mean(x));
  INFO(report);
  CHECK(report.flops == 2 * count);
  // Two reads and a write, and a little for partial sums.
  CHECK(report.bytes_moved <= count * 4 * 301 / 100);
}

TEST_CASE("an elementwise update in place needs no buffer, and a shifted one says why it does") {
  auto x = untouched({1 << 22});
  const explanation in_place = explain(into(x, x * 2 + 1));
  CHECK(in_place.buffers.empty());
  CHECK(in_place.bytes_moved <= 2 * 16 * mebibyte + 8);
  const explanation shifted = explain(into(slice(x, 0, 1, x.size()), slice(x, 0, 0, -1) * 2 + 1));
  REQUIRE(shifted.buffers.size() == 1);
  CHECK(shifted.buffers[0].reason.find("overlaps") != std::string::npos);
}

TEST_CASE("a finite check rides in the pass that computes its operand") {
  const auto y = relu(gemm2(untouched({32, 128, 256}), untouched({256, 256})));
  const explanation alone = explain(two_threads, y);
  const explanation checked = explain(two_threads, y, all_finite(y));
  INFO(checked);
  CHECK(checked.gemm_flops == alone.gemm_flops);
  CHECK(checked.bytes_moved < alone.bytes_moved * 101 / 100);
  CHECK(explain(two_threads, all_finite(y)).scratch_bytes < y.size() * 4 / 2);
}

TEST_CASE("the finite flag and the global norm share one read") {
  std::vector<tensor<float, 1>> gradients;
  index_t bytes = 0;
  for (const index_t count : {3'000'000, 17, 500'000, 1'000'001}) {
    gradients.push_back(untouched({count}));
    bytes += count * 4;
  }
  const explanation report =
      explain(two_threads, multi_all_finite(gradients), global_norm(gradients));
  INFO(report);
  CHECK(report.bytes_moved >= bytes);
  CHECK(report.bytes_moved < bytes * 101 / 100);
}

}  // namespace
}  // namespace weft::test
