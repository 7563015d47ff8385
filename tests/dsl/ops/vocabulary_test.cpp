// One case, worked by hand, for each kernel beyond the core ops. They run on every platform.
#include "support/testing.hpp"

#include "dsl/ops/checks.hpp"

namespace weft::test {
namespace {

TEST_CASE("convolution and pooling slide over an image", "[core]") {
  const tensor<float, 3> x({1, 2, 4}, {1, 2, 3, 4, 10, 20, 30, 40});
  const tensor<float, 3> w({1, 2, 2}, {1, -1, 2, 1}), each({2, 1, 2}, {1, -1, 2, 1});
  check_values(conv(x, w, {.padding = 1}), {9, 39, 69, 99, 84});
  check_values(conv(x, each, {.stride = 2, .groups = 2}), {-1, -1, 40, 100});
  check_values(max_pool(x, {.kernel = 3, .stride = 2, .padding = 1}), {2, 4, 20, 40});
  check_values(average_pool(x, {.kernel = 3, .ceil_mode = true}), {2, 4, 20, 40});

  const auto wide = random_tensor<float>({1, 18, 35}, 1);
  const auto filters = random_tensor<float>({9, 35, 2}, 2);
  check_reference(conv(wide, filters, {.padding = 1, .axis = -1}));
  check_reference(max_pool(wide, {.kernel = 3, .stride = 2}));
}

TEST_CASE("scans, top_k and scatter_add go along an axis", "[core]") {
  const tensor<float, 2> x({2, 3}, {3, 1, 2, 4, 6, 5});
  check_values(cumsum(x), {3, 4, 6, 4, 10, 15});
  check_values(x | linear_scan(0.5, {.axis = 0}), {3, 1, 2, 5.5, 6.5, 6});
  check_values(top_k(x, 2).indices, {0, 2, 1, 2});
  check_values(scatter_add(x, tensor<int, 1>({2}, {1, 1}), x), {3, 1, 2, 11, 13, 12});

  const auto wide = random_tensor<float>({19, 70}, 1);
  check_reference(cumsum(wide));
  check_reference(top_k(wide, 3).values);
}

TEST_CASE("uniform numbers are the words of Philox on every instruction set", "[core]") {
  // Random123's known answer for a counter and a key of zero.
  check_values(random_uniform({4}, 0), {0x6627E8p-24, 0xE169C5p-24, 0xBC57ACp-24, 0x9B00DBp-24}, 0);
  check_reference(random_uniform({3, 45}, 7), 0);
  check_reference(random_normal({3, 45}, 7));
}

}  // namespace
}  // namespace weft::test
