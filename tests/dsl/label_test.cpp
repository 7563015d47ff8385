// `label` names stages and errors, and changes nothing else.
#include "support/testing.hpp"

#include "dsl/compile/stages.hpp"

#include <weft/reference.hpp>

#include <sstream>

namespace weft::test {
namespace {

TEST_CASE("a label names the stages back to the label before it", "[core]") {
  const auto x = random_tensor<float>({9, 20}, 1);
  const auto w = random_tensor<float>({20, 20}, 2);
  const auto plain = gemm2(relu(gemm2(x, w) + 1), w) * 2;
  const auto named = ((gemm2(x, w) + 1) | label("up") | relu() | gemm2(w) | label("down")) * 2;

  const auto prepared = prepare(named);
  CHECK(stage_names(explain(prepared)) == stage_names(explain(plain)));
  CHECK(stage_names(profile(prepared), &explanation::stage::label) ==
        names{"up", "up", "down", ""});
  CHECK(values_of(std::get<0>(prepared.results)) == values_of(eval(plain)));
  CHECK(values_of(reference(named)) == values_of(reference(plain)));
  STATIC_REQUIRE(stage_count<decltype(named)> == stage_count<decltype(plain)>);

  std::ostringstream printed;
  printed << explain(named);
  CHECK(printed.str().find("down") != std::string::npos);
  CHECK(to_dot(named).find("down") != std::string::npos);
}

TEST_CASE("a loop has every label within it", "[core]") {
  const auto x = random_tensor<float>({30}, 1);
  const auto y = label(label(x + 1, "a") * label(x, "leaf"), "b");
  CHECK(stage_names(explain(y), &explanation::stage::label) == names{"a, b"});
  check_values(y, values_of(reference((x + 1) * x)));
}

TEST_CASE("a labelled statistic still shares a loop", "[core]") {
  const auto x = random_tensor<float>({30}, 1);
  CHECK(stage_names(explain(x + 1, label(sum(x * x), "energy")), &explanation::stage::label) ==
        names{"energy"});
}

TEST_CASE("a drawing escapes a label", "[core]") {
  CHECK(to_dot(label(tensor<float, 1>({3}), R"(a"b\c)")).find(R"(a\"b\\c)") != std::string::npos);
}

TEST_CASE("errors name labels", "[core]") {
  const tensor<float, 2> x({2, 3});
  const tensor<float, 2> w({3, 4});
  CHECK_ERROR(label(gemm2(x, w), "qkv") + x, "\"qkv\"");

  const tensor<int, 1> lengths({2}, {1, -1});
  CHECK_ERROR(eval(x | sequence_mask(lengths, {.axis = 1}) | label("tokens")), "tokens");
}

}  // namespace
}  // namespace weft::test
