// Tensors and views: construction, access, who shares storage with whom, and printing.
#include "support/testing.hpp"

#include <limits>
#include <numeric>
#include <sstream>

namespace weft::test {
namespace {

using values = std::vector<double>;

std::string as_text(const auto& x) {
  std::ostringstream stream;
  stream << x;
  return stream.str();
}

/// What `view` needs of a `std::mdspan`: here 2 by 3, column-major.
struct column_major {
  static constexpr std::size_t rank() { return 2; }
  static std::size_t extent(std::size_t axis) { return axis == 0 ? 2 : 3; }
  static std::size_t stride(std::size_t axis) { return axis == 0 ? 1 : 2; }
  float* data_handle() const { return first; }

  float* first;
};

static_assert(std::numeric_limits<float16>::max() == 65504.0F);
static_assert(std::numeric_limits<float16>::min() == 0x1p-14F);
static_assert(std::numeric_limits<bfloat16>::epsilon() == 0x1p-7F);
static_assert((float16(1.5) += 2) == 3.5F);

template <class T>
concept viewable = requires { weft::view(std::declval<T>()); };

// A view of an owning temporary would dangle.
static_assert(viewable<std::vector<float>&> && viewable<std::span<float>>);
static_assert(!viewable<std::vector<float>> && !viewable<weft::tensor<float, 1>>);

TEST_CASE("a tensor starts zeroed or as given, aligned and row-major", "[core]") {
  const tensor<float, 2> zeros({std::size_t{2}, 3L});
  CHECK(zeros.shape() == shape_t<2>{2, 3});
  CHECK(values_of(zeros) == values(6, 0));
  CHECK(reinterpret_cast<std::uintptr_t>(zeros.data()) % 64 == 0);

  const tensor<int, 2> given({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(given(1, 0) == 4);
  CHECK(&given(1U, 2L) == given.data() + 5);

  CHECK(tensor<double, 0>()() == 0);
  CHECK(tensor<double, 3>().size() == 0);
  CHECK(tensor<bool, 8>({1, 2, 1, 2, 1, 2, 1, 2}).size() == 16);
  STATIC_REQUIRE(std::ranges::contiguous_range<tensor<float, 2>>);
}

TEST_CASE("impossible shapes are refused before anything is allocated", "[core]") {
  using matrix = tensor<float, 2>;
  constexpr index_t huge = index_t{1} << 40;
  CHECK_ERROR(matrix({huge, huge}), "tensor", "1099511627776", "too many");
  CHECK_ERROR((tensor<float, 3>({0, huge, huge})), "too many");
  CHECK_ERROR(matrix({2, -1}), "[2, -1]", "negative");
  CHECK_ERROR(matrix({2, 2}, {1, 2, 3}), "3 values", "[2, 2]");

  float one = 1;
  CHECK_ERROR(view(&one, {huge, huge}), "view", "too many");
  CHECK_ERROR(view(&one, {4}, {std::numeric_limits<index_t>::max()}), "view", "overflow");
  CHECK_ERROR(view(static_cast<float*>(nullptr), {3}), "view", "null");
  CHECK_ERROR(view(&one, {huge, 1}, {0, 0}) + view(&one, {huge}, {0}), "add", "too many");
}

TEST_CASE("copies are deep, and a move takes the storage along") {
  tensor<float, 1> a({2}, {1, 2});
  const tensor<float, 1> copy = a;
  const float* storage = a.data();
  a(0) = 9;
  CHECK(copy(0) == 1);
  const tensor<float, 1> moved = std::move(a);
  CHECK(moved.data() == storage);
  a = copy;
  CHECK(values_of(a) == values{1, 2});
  CHECK(values_of(moved) == values{9, 2});
}

TEST_CASE("assigning an equal shape writes in place, where expressions see it", "[core]") {
  tensor<float, 1> x({2}, {1, 2});
  const auto doubled = x * 2;
  const tensor<float, 1> named({2}, {3, 4});
  x = named;
  CHECK(values_of(eval(doubled)) == values{6, 8});
  x = tensor<float, 1>({2}, {5, 6});
  CHECK(values_of(eval(doubled)) == values{10, 12});
  x = doubled;
  CHECK(values_of(eval(doubled)) == values{20, 24});
}

TEST_CASE("assigning another shape leaves expressions and plans the old storage", "[core]") {
  tensor<float, 1> x({2}, {1, 2});
  tensor<float, 1> out({2});
  const auto doubled = x * 2;
  plan prepared = prepare(into(out, doubled));
  x = concat(x, doubled);
  CHECK(values_of(x) == values{1, 2, 2, 4});
  x(0) = 100;
  prepared.run();
  CHECK(values_of(out) == values{2, 4});
  CHECK(values_of(eval(doubled)) == values{2, 4});
}

TEST_CASE("compound assignment broadcasts its operand and keeps the shape") {
  tensor<float, 2> x({2, 2}, {1, 2, 3, 4});
  x += tensor<float, 1>({2}, {10, 20});
  x -= 1;
  x *= x;
  x /= 4;
  CHECK(values_of(x) == values{25, 110.25, 36, 132.25});
  tensor<float, 2> row({1, 2});
  CHECK_ERROR(row += x, "[1, 2]", "[2, 2]");
}

TEST_CASE("a view borrows memory with any strides", "[core]") {
  std::vector<float> memory{0, 1, 2, 3, 4, 5};
  const auto seen = [](const tensor_view<float, 2>& x) { return values_of(eval(x)); };
  CHECK(seen(view(&memory[1], {2, 2})) == values{1, 2, 3, 4});
  CHECK(seen(view(&memory[5], {2, 2}, {-1, -3})) == values{5, 2, 4, 1});
  CHECK(seen(view(&memory[2], {2, 2}, {0, 1})) == values{2, 3, 2, 3});
  CHECK(seen(view(memory.data(), {2, 3}, {1, 1})) == values{0, 1, 2, 1, 2, 3});
  CHECK(seen(view(column_major{memory.data()})) == values{0, 2, 4, 1, 3, 5});

  view(memory)(4) = 40;
  CHECK(memory[4] == 40);
  STATIC_REQUIRE(std::same_as<decltype(view(std::as_const(memory))), tensor_view<const float, 1>>);
}

TEST_CASE("half formats round to nearest even") {
  CHECK(float16(1).bits() == 0x3C00);
  CHECK(float{float16(2049)} == 2048);
  CHECK(float{float16(2051)} == 2052);
  CHECK(float{float16(2049.0000001)} == 2050);  // A detour through float would give 2048.
  CHECK(float{float16(65519)} == 65504);
  CHECK(std::isinf(float{float16(65520)}));
  CHECK(float16(0x1p-24).bits() == 1);
  CHECK(float16(-0x1p-25).bits() == 0x8000);
  CHECK(bfloat16(1).bits() == 0x3F80);
  CHECK(float{bfloat16(257)} == 256);
  CHECK(float{bfloat16(259)} == 260);
  CHECK(std::isnan(float{bfloat16(std::nan(""))}));
}

TEMPLATE_TEST_CASE("every half number survives a trip through float", "", float16, bfloat16) {
  int changed = 0;
  for (int bits = 0; bits <= 0xFFFF; ++bits) {
    const float wide = TestType::from_bits(static_cast<std::uint16_t>(bits));
    if (!std::isnan(wide) && TestType(wide).bits() != bits) ++changed;
  }
  CHECK(changed == 0);
}

TEST_CASE("half tensors read as float, and only a destination rounds") {
  tensor<float16, 1> x({1}, {2048});
  CHECK(eval(x + 1)(0) == 2049);
  x += 1;
  CHECK(float{x(0)} == 2048);
}

TEST_CASE("tensors print as nested brackets, and large ones without their middle") {
  CHECK(as_text(tensor<float, 2>({2, 2}, {1, 2.5, 3, 4})) == "[[1, 2.5],\n [3, 4]]");
  CHECK(as_text(tensor<bool, 1>({2}, {true, false})) == "[true, false]");
  CHECK(as_text(tensor<float16, 1>({1}, {0.5})) == "[0.5]");
  CHECK(as_text(tensor<int, 0>()) == "0");
  CHECK(as_text(tensor<int, 2>({3, 0})) == "[]");
  std::vector<int> many(2000);
  std::iota(many.begin(), many.end(), 0);
  CHECK(as_text(view(many)) == "[0, 1, 2, ..., 1997, 1998, 1999]");
}

}  // namespace
}  // namespace weft::test
