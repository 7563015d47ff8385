// Memory and containers as users hold them: at the edge of a page, behind views, in maps.
#include "support/testing.hpp"

#include <weft/ranges.hpp>

#include <sys/mman.h>

#include <map>
#include <optional>

namespace weft::test {
namespace {

/// Room that ends where an unreadable page starts.
class fenced {
 public:
  fenced() {
    REQUIRE(memory_ != MAP_FAILED);
    REQUIRE(mprotect(memory_ + bytes, bytes, PROT_NONE) == 0);
  }
  fenced(const fenced&) = delete;
  fenced& operator=(const fenced&) = delete;
  ~fenced() { munmap(memory_, 2 * bytes); }

  template <class T>
  T* last(index_t count, int value) {
    T* first = reinterpret_cast<T*>(memory_ + bytes) - count;
    std::fill_n(first, count, static_cast<T>(value));
    return first;
  }

 private:
  static constexpr std::size_t bytes = 1 << 16;
  char* memory_ = static_cast<char*>(
      mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEMPLATE_TEST_CASE("nothing is read past the last element", "[core]", float, float16,
                   std::uint8_t) {
  fenced memory;
  for (const options& mode : every_mode()) {
    const tensor_view<TestType, 0> one(memory.last<TestType>(1, 3), {});
    tensor<double, 0> wide;
    eval(mode, into(wide, one));
    CHECK(wide() == 3);
    CHECK(eval(mode, global_norm(one))() == 3);
    CHECK(eval(mode, any(one))());
    for (const index_t n : {1, 3, 17}) {
      const auto x = view(memory.last<TestType>(n * n, 2), {n, n});
      tensor<double, 2> copy({n, n});
      eval(mode, into(copy, transpose(x, {1, 0})));
      CHECK(values_of(copy) == std::vector<double>(static_cast<std::size_t>(n * n), 2));
      CHECK(values_of(eval(mode, sum(x, axes(0)))).back() == static_cast<double>(2 * n));
      if constexpr (real_element<TestType>) {
        CHECK(values_of(eval(mode, gemm2(x, x))).back() == static_cast<double>(4 * n));
        CHECK(values_of(eval(mode, layer_norm(x, one, one))).back() == 2);
      }
    }
  }
}

TEST_CASE("assigning to a temporary view writes its elements", "[core]") {
  tensor<float, 2> a({2, 2});
  tensor<float, 2> b({2, 2}, {1, 2, 3, 4});
  slice(a, 0, 0, 1) = slice(b, 0, 1, 2);
  CHECK(values_of(a) == std::vector<double>{3, 4, 0, 0});
  transpose(a, {1, 0}) = transpose(b, {1, 0}) * 2;
  CHECK(values_of(a) == std::vector<double>{2, 4, 6, 8});
  reshape(a, {4}) = reshape(b, {4});
  slice(a, 1, 0, 1) = 7;
  slice(a, 1, 1, 2) += 10;
  CHECK(values_of(a) == std::vector<double>{7, 12, 7, 14});
  view(a) = view(b);
  rows(a)[0] = rows(b)[1];
  CHECK(values_of(a) == std::vector<double>{3, 4, 3, 4});
  CHECK_ERROR(slice(a, 0, 0, 1) = slice(b, 0, 0, 2), "into", "[1, 2]", "[2, 2]");
}

TEST_CASE("assigning to a named view rebinds it") {
  tensor<float, 1> a({2});
  tensor<float, 1> b({2}, {1, 2});
  auto part = slice(a, 0, 0, 1);
  auto whole = view(a);
  part = slice(b, 0, 1, 2);
  whole = view(b);
  CHECK(values_of(a) == std::vector<double>{0, 0});
  CHECK(eval(part)(0) == 2);
  CHECK(whole.data() == b.data());
}

struct layer {
  std::array<tensor<float, 1>, 2> gates;
  std::optional<tensor<double, 1>> bias;
  std::shared_ptr<tensor<float, 1>> shared;
};

TEST_CASE("totals take parameters in arrays, maps and pointers") {
  const tensor<float, 1> three({1}, {3}), four({1}, {4});
  struct model {
    std::array<tensor<float, 1>, 2> weights;
  };
  CHECK(eval(global_norm(model{{three, four}}))() == 5);
  CHECK(eval(global_norm(layer{{three, four}, {}, {}}))() == 5);
  const layer full{
      {three, four}, tensor<double, 1>({1}, {12}), std::make_shared<tensor<float, 1>>(three * 28)};
  CHECK(eval(global_norm(full))() == 85);
  std::map<std::string, tensor<float, 1>> named{{"a", three}, {"b", four}};
  CHECK(eval(global_norm(named))() == 5);
  CHECK(eval(global_norm(std::map<int, layer>{{1, full}}))() == 85);
  CHECK(eval(global_norm(std::vector{&three}, std::vector{std::cref(four)}))() == 5);
  named["b"](0) = NAN;
  CHECK(!eval(multi_all_finite(named))());
}

TEST_CASE("a plan may not write its own constant", "[core]") {
  const tensor<float, 2> x({2, 2}, {2, 0, 0, 2});
  tensor<float, 2> w({2, 2}, {1, 2, 3, 4});
  CHECK_ERROR(prepare(into(w, gemm2(x, constant(w)))), "prepare", "constant");
  CHECK_ERROR(prepare(into(w, gemm2(x, constant(w * 2)))), "prepare", "constant");
  CHECK_ERROR(
      prepare(into(slice(w, 0, 1, 2), gemm2(slice(x, 0, 0, 1), constant(transpose(w, {1, 0}))))),
      "prepare", "constant");
  prepare(into(slice(w, 0, 1, 2), constant(slice(w, 0, 0, 1)))).run();
  eval(into(w, gemm2(x, constant(w))));
  CHECK(values_of(w) == std::vector<double>{2, 4, 2, 4});
}

}  // namespace
}  // namespace weft::test
