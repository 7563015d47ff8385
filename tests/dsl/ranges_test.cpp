#include "support/testing.hpp"

#include <weft/ranges.hpp>

#include <range/v3/view/chunk.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>

#include <numeric>
#include <ranges>

namespace {

using namespace weft;
using namespace weft::test;
using values = std::vector<double>;

/// Row i is {2 i, 2 i + 1}.
tensor<float, 2> counting(int count) {
  tensor<float, 2> x({count, 2});
  std::iota(x.begin(), x.end(), 0.0F);
  return x;
}

TEST_CASE("tensors, rows and batches model the range concepts of both libraries") {
  using row_range = decltype(rows(std::declval<tensor<float, 2>&>()));
  using batch_range = decltype(batches(std::declval<const tensor<float, 2>&>(), 2));
  STATIC_REQUIRE(std::ranges::contiguous_range<tensor<float, 2>>);
  STATIC_REQUIRE(ranges::contiguous_range<tensor<float, 2>>);
  STATIC_REQUIRE(ranges::view_<row_range> && ranges::random_access_range<row_range>);
  STATIC_REQUIRE(std::ranges::view<row_range> && std::ranges::random_access_range<row_range>);
  STATIC_REQUIRE(std::ranges::sized_range<batch_range>);
  STATIC_REQUIRE(std::same_as<std::ranges::range_value_t<row_range>, tensor_view<float, 1>>);
  STATIC_REQUIRE(
      std::same_as<std::ranges::range_value_t<batch_range>, tensor_view<const float, 2>>);
}

TEST_CASE("rows follow strides, write through, and go down to rank 0") {
  auto x = counting(3);
  const auto columns = rows(view(x.data(), {2, 3}, {1, 2}));
  REQUIRE(columns.size() == 2);
  CHECK(values_of(eval(columns[1])) == values{1, 3, 5});
  rows(columns[1])[2]() = 9;
  CHECK(x(2, 1) == 9);
}

TEST_CASE("a row keeps a temporary tensor alive") {
  const auto last = rows(counting(3)).begin() + 2;
  const auto other = random_tensor<float>({3, 2}, 1);
  CHECK(values_of(eval(*last)) == values{4, 5});
}

TEST_CASE("the last batch holds what is left") {
  const auto x = counting(5);
  const auto pieces = batches(x, 2);
  REQUIRE(pieces.size() == 3);
  CHECK(values_of(eval(pieces[1])) == values{4, 5, 6, 7});
  CHECK(values_of(eval(pieces[2])) == values{8, 9});
  CHECK(batches(x, 5).size() == 1);
  CHECK(batches(x, INT64_MAX).front().shape() == x.shape());
  CHECK(batches(counting(0), 2).empty());
  CHECK(rows(tensor<float, 2>({4, 0}))[3].size() == 0);
  CHECK_THROWS_AS(batches(x, 0), error);
}

TEST_CASE("zip and transform make a range of sinks for eval and prepare") {
  auto x = counting(3);
  tensor<float, 2> out({3, 2});

  const auto sinks =
      ranges::views::zip(weft::rows(out), weft::rows(x)) |
      ranges::views::transform([](const auto& pair) {
        return weft::into(pair.first, pair.second | weft::subtract(2) | weft::relu());
      });
  weft::eval(sinks);

  CHECK(values_of(out) == values{0, 0, 0, 1, 2, 3});
  plan prepared = prepare(sinks);
  x(0, 0) = 10;
  prepared.run();
  CHECK(values_of(out) == values{8, 0, 0, 1, 2, 3});
}

TEST_CASE("ranges of rows, nested or lazy, are arrays for multi_all_finite") {
  auto x = counting(5);
  x(4, 1) = INFINITY;
  std::vector<bool> finite;
  for (const auto& group : rows(x) | ranges::views::chunk(2)) {
    finite.push_back(eval(multi_all_finite(group))());
  }
  CHECK(finite == std::vector{true, true, false});
  CHECK(!eval(multi_all_finite(rows(x) | ranges::views::chunk(2), {.num_arrays = 5}))());
  CHECK(eval(multi_all_finite(batches(x, 2) | ranges::views::transform(minimum(7))))());
}

TEST_CASE("the standard views and algorithms take rows") {
  const auto x = counting(4);
  values totals;
  for (const auto& total :
       rows(x) | std::views::reverse | std::views::drop(1) | std::views::transform(sum())) {
    totals.push_back(eval(total)());
  }
  CHECK(totals == values{9, 5, 1});
  CHECK((*std::ranges::find_if(rows(x), [](const auto& row) { return row(0) > 3; }))(1) == 5);
  CHECK(eval(multi_all_finite(rows(x) | std::views::take(2), {.num_arrays = 2}))());
}

}  // namespace
