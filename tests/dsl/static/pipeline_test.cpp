// The main pipeline with static extents, on every CPU and under every sanitizer.
#include "support/testing.hpp"

#include "dsl/static/support.hpp"

namespace weft::test {
namespace {

TEST_CASE("the static main pipeline is a routine, and checks its lengths first", "[core]") {
  std::array lengths{3, 5};
  const auto y =
      gemm2(random_fixed<float, 2, 5, 7>(1), random_fixed<float, 7, 12>(2)) |
      group_norm(
          random_fixed<float, 12>(3), random_fixed<float, 4>(4),
          known<group_norm_params{.num_groups = 4, .eps = 0.01, .axis = -1, .batch_axes = 2}>) |
      sequence_mask(fixed<2>(lengths), known<sequence_mask_params{.value = -1, .axis = 1}>);
  STATIC_REQUIRE(static_shape<decltype(y)> == shape_t<3>{2, 5, 12});
  check_routine(y);

  tensor<float, 3> out(y.shape());
  lengths[1] = -1;
  CHECK_THROWS_WITH(
      eval(into(out, y)),
      "sequence_mask: the length at index 1 is -1; lengths must be finite and not negative");
  CHECK(std::ranges::count(out, 0.0F) == out.size());
}

}  // namespace
}  // namespace weft::test
