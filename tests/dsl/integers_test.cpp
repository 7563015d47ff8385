// Every standard integer type as data, lengths and indices, and numbers that do or do not fit.
#include "support/testing.hpp"

namespace weft::test {
namespace {

TEMPLATE_TEST_CASE("integers are read, written, and taken as lengths and indices", "[core]", char,
                   std::uint8_t, short, unsigned, long long, unsigned long long) {
  using T = TestType;
  std::vector<T> small{2, 0, 1};
  std::vector<T> out(3);
  eval(into(view(out), view(small) * 3 + 1));
  CHECK(out == std::vector<T>{7, 1, 4});
  eval(into(view(out), tensor<float, 1>({3}, {5.9F, NAN, 1e30F})));
  CHECK(out == std::vector<T>{5, 0, std::numeric_limits<T>::max()});

  CHECK(values_of(tensor<float16, 1>(view(small))) == std::vector<double>{2, 0, 1});
  CHECK(eval(sum(view(small)))() == 3);
  CHECK(eval(min(view(small)))() == 0);
  CHECK(eval(global_norm(view(small)))() == std::sqrt(5.0));
  check_values(gather(concat(view(small), view(small)), view(small)), {1, 2, 0});
  check_values(
      sequence_mask(broadcast_to(view(small), {3, 3}), view(small), {.value = 9, .axis = 1}),
      {2, 0, 9, 9, 9, 9, 2, 9, 9});
}

TEST_CASE("narrow integers compute in a type that holds them, and wrap when stored") {
  const tensor<std::uint8_t, 1> pixels({2}, {200, 255});
  STATIC_REQUIRE(std::same_as<element_of<decltype(pixels + pixels)>, std::int32_t>);
  check_values(pixels + pixels, {400, 510});
  check_values(cast<std::uint8_t>(pixels + pixels), {144, 254});
  check_values(cast<std::int8_t>(pixels) * 1, {-56, -1});
  check_values(tensor<unsigned, 1>({1}, {4'000'000'000U}) + tensor<int, 1>({1}, {-1}),
               {3'999'999'999}, 0);
}

TEST_CASE("uint64 keeps its upper half") {
  constexpr std::uint64_t top = std::numeric_limits<std::uint64_t>::max();
  const tensor<std::uint64_t, 1> x({3}, {1, top, top / 2 + 1});
  check_values(x > 5, {0, 1, 1});
  check_values(abs(x) == x && relu(x) == x && -x + x == 0, {1, 1, 1});
  check_values(minimum(x * 3, 7), {3, 7, 7});
  check_values(cast<double>(x), {1, 0x1p64, 0x1p63}, 0);
  CHECK(eval(max(x))() == top);
  CHECK(eval(min(x))() == 1);
  CHECK(eval(sum(x))() == top / 2 + 1);
  CHECK_ERROR(x + -1, "-1", "does not fit uint64");
}

TEST_CASE("a finite number that does not fit is an error wherever it is given", "[core]") {
  tensor<int, 2> whole({1, 2});
  tensor<float, 2> real({2, 2});
  tensor<float16, 1> half({1});
  tensor<std::uint8_t, 1> bytes({1});
  const tensor<int, 1> lengths({2});
  CHECK_ERROR(into(whole, 3'000'000'000LL), "into", "3000000000", "does not fit int32");
  CHECK_ERROR(into(whole, 3e9), "does not fit int32");
  CHECK_ERROR(into(whole, -2147483649.0), "does not fit int32");
  CHECK_ERROR(into(bytes, -1), "does not fit uint8");
  CHECK_ERROR(into(bytes, 256), "does not fit uint8");
  CHECK_ERROR(into(half, 70000), "does not fit float16");
  CHECK_ERROR(into(real, 1e300), "does not fit float");
  CHECK_ERROR(real * 1e300, "multiply", "does not fit float");
  CHECK_ERROR(sequence_mask(whole, lengths, {.value = 3e9}), "sequence_mask", "does not fit");
  CHECK_ERROR(sequence_mask(real, lengths, {.value = -1e300}), "sequence_mask", "does not fit");
  CHECK_ERROR(gemm2(real, real, {.alpha = 1e300}), "gemm2", "does not fit");
  CHECK_ERROR(layer_norm(real, 1e300, 0), "layer_norm", "does not fit");
  CHECK_ERROR(iota(3'000'000'000), "iota", "does not fit");
  CHECK_ERROR(sum(real, axes(SIZE_MAX)), "out of range");
}

TEST_CASE("a number that fits arrives whole", "[core]") {
  tensor<std::int64_t, 0> wide;
  eval(into(wide, 3'000'000'000U));
  CHECK(wide() == 3'000'000'000);
  CHECK(eval(broadcast_to(3'000'000'000U, {1}))(0) == 3'000'000'000);
  tensor<std::uint64_t, 0> widest;
  eval(into(widest, UINT64_MAX));
  CHECK(widest() == UINT64_MAX);
  tensor<int, 0> whole;
  eval(into(whole, -2147483648.9));
  CHECK(whole() == INT32_MIN);
  eval(into(whole, INFINITY));
  CHECK(whole() == INT32_MAX);
  const tensor<float, 1> x({3}, {1, 2, 3});
  check_values(slice(x, 0, 1, SIZE_MAX), {2, 3});
  check_values(clamp(x, -1e300, 1e300) < 1e300, {1, 1, 1});
}

TEMPLATE_TEST_CASE("a number that is compared with half precision rounds to it", "[core]", float16,
                   bfloat16) {
  const tensor<TestType, 1> x({3}, {0.1, 0.2, INFINITY});
  check_values(x == 0.1, {1, 0, 0});
  check_values(0.1 != x, {0, 1, 1});
  check_values(x <= 0.2 && x >= 0.2, {0, 1, 0});
  check_values(x > 1e6, {0, 0, 1});
  check_values(traced([](auto a) { return a == 0.1; })(x), {1, 0, 0});
}

}  // namespace
}  // namespace weft::test
