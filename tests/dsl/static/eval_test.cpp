// Where a routine writes, when an evaluation is one, and how it runs over a batch.
#include "support/testing.hpp"

#include "dsl/static/support.hpp"

#include <cfloat>
#include <numeric>
#include <sstream>

namespace weft::test {
namespace {

TEST_CASE("fixed checks what it is given") {
  std::vector<float> values(12);
  CHECK(fixed<dynamic, 4>(values).shape() == shape_t<2>{3, 4});
  CHECK(fixed<dynamic, 4>(values.data(), 2).shape() == shape_t<2>{2, 4});
  CHECK_THROWS_WITH((fixed<2, 4>(values)), "fixed: 12 elements do not fill shape [2, 4]");
  CHECK_THROWS_AS((fixed<dynamic, 5>(values)), error);
  CHECK_THROWS_AS((fixed<dynamic, 4>(values.data(), -1)), error);
  CHECK_THROWS_AS(fixed<3>(static_cast<float*>(nullptr)), error);
  CHECK_THROWS_AS(fixed<6>(tensor_view<float, 1>(values.data(), {6}, shape_t<1>{2})), error);
}

TEST_CASE("static_shape has what the types know") {
  const auto x = fixed<dynamic, 6>(tensor<float, 1>({12}));
  STATIC_REQUIRE(static_shape<decltype(slice<1, 1, -1>(x))> == shape_t<2>{dynamic, 4});
  STATIC_REQUIRE(static_shape<decltype(reshape<-1, 2, 3>(x))> == shape_t<3>{dynamic, 2, 3});
  STATIC_REQUIRE(static_shape<decltype(transpose<1, 0>(x) + 1)> == shape_t<2>{6, dynamic});
  STATIC_REQUIRE(static_shape<decltype(slice(x, 1, 0, 2))> == shape_t<2>{dynamic, dynamic});
}

TEST_CASE("a routine reads all its inputs before it writes any destination") {
  std::array<float, 200> values;
  std::iota(values.begin(), values.end(), 0.0F);
  const auto low = fixed<10, 10>(values.data()), high = fixed<10, 10>(values.data() + 100);
  eval(into(low, high * 2), into(high, transpose<1, 0>(low)));
  CHECK(low(1, 2) == 2 * 112);
  CHECK(high(1, 2) == 21);

  std::iota(values.begin(), values.end(), 0.0F);
  fixed<100>(values.data() + 1) = fixed<100>(values.data()) + 1;
  CHECK(values[100] == 100);
}

TEST_CASE("a routine's destinations may interleave, but not overlap") {
  std::array<int, 6> values{};
  const auto all = fixed<3, 2>(values);
  eval(std::tuple{into(slice<1, 0, 1>(all), 1), into(slice<1, 1, 2>(all), 2)});
  CHECK(values == std::array{1, 2, 1, 2, 1, 2});
  CHECK_THROWS_WITH(eval(into(slice<1, 0, 1>(all), 3), into(slice<0, 0, 1>(all), 4)),
                    "into: destinations 0 and 1 overlap");
  CHECK_THROWS_AS(eval(into(windows<0, 2>(fixed<6>(values)), 5)), error);
  CHECK(values == std::array{1, 2, 1, 2, 1, 2});
}

TEST_CASE("a routine heeds and checks its options") {
  std::array values{FLT_MIN};
  CHECK_THROWS_AS(eval({.threads = -1}, fixed<1>(values) * 0.5), error);
  CHECK(eval(fixed<1>(values) * 0.5)(0) > 0);
  CHECK(eval({.flush_denormals = true}, fixed<1>(values) * 0.5)(0) == 0);
}

TEST_CASE("what is large, or not known, goes the ordinary way, and explain says which") {
  const auto small = random_fixed<float, 4, 4>(1);
  const auto large = random_fixed<float, 128, 128>(2);
  std::ostringstream words;
  words << explain(small + 1);
  CHECK(words.str().find("one generated function") != std::string::npos);
  CHECK(explain(into(small, small + 1)).is_static);
  CHECK(!explain(gemm2(large, large)).is_static);
  CHECK(!explain(small + small.share()).is_static);
  check_values(gemm2(large, large), values_of(reference(gemm2(large, large))));
  check_values(small + small.share(), values_of(reference(small * 2)));
}

TEST_CASE("an item of a batch has the same bits anywhere in it, on any number of threads") {
  tensor<float, 2> points = random_tensor<float>({100'003, 3}, 1);
  const auto w = random_fixed<float, 3, 3>(2);
  const auto turned = [&](float* first, index_t count) {
    const auto y = gemm2(fixed<dynamic, 3>(first, count), w);
    return y * rsqrt(sum(y * y, known<axes(1)>, keepdims));
  };
  check_routine(turned(points.data(), 77));
  check_routine(turned(points.data(), 0));
  const auto all = turned(points.data(), points.shape()[0]);
  const tensor<float, 2> expected = eval({.threads = 1}, all);
  CHECK(std::ranges::equal(eval(turned(&points(50, 0), 2)), std::span(&expected(50, 0), 6)));
  eval({.threads = 3}, into(points, all));
  CHECK(std::ranges::equal(points, expected));
}

TEST_CASE("a batch whose items depend on each other is still right") {
  tensor<float, 2> values = random_tensor<float>({101, 2}, 1);
  const auto early = fixed<dynamic, 2>(values.data(), 100),
             late = fixed<dynamic, 2>(&values(1, 0), 100);
  const auto across = early - mean(early, known<axes(0)>);
  STATIC_REQUIRE(!evaluates_statically<decltype(into(late, across))>);
  const auto one = fixed<dynamic, 2>(values.data(), 1);
  check_routine(early + one);
  const std::vector<double> expected = values_of(reference(early + early));
  eval(into(late, early + early));
  check_close({late.data(), values.end()}, expected, 0);
}

TEST_CASE("a bad length late in a batch is found before anything is written") {
  std::vector<int> lengths(100, 1);
  std::vector<float> values(300, 1);
  const auto x = fixed<dynamic, 3>(values);
  const auto masked =
      into(x, sequence_mask(x, fixed<dynamic>(lengths), known<sequence_mask_params{.axis = 1}>));
  STATIC_REQUIRE(evaluates_statically<decltype(masked)>);
  lengths[98] = -2;
  CHECK_THROWS_WITH(
      eval(masked),
      "sequence_mask: the length at index 98 is -2; lengths must be finite and not negative");
  CHECK(std::ranges::count(values, 1) == 300);
  lengths[98] = 2;
  eval(masked);
  CHECK(std::ranges::count(values, 1) == 101);
}

}  // namespace
}  // namespace weft::test
