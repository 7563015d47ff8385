// Named tensors: look-up, sharing and immutability.
#include <weft/tensor/registers.hpp>
#include <weft/tensor/view.hpp>

#include "dsl/file_support.hpp"
#include "support/catch.hpp"

#include <sstream>

namespace {

using namespace weft;
using weft::test::values_of;

tensor<float, 1> pair_of(float first, float second) { return {{2}, {first, second}}; }

std::string listing(const registers& map) {
  std::ostringstream stream;
  stream << map;
  return stream.str();
}

static_assert(std::ranges::contiguous_range<registers>);
static_assert(std::same_as<decltype(registers().get<float, 1>("")), tensor_view<const float, 1>>);

}  // namespace

TEST_CASE("registers hold tensors of any type and rank, sorted by name", "[core]") {
  const registers map{{"x", pair_of(1, 2)}, {"ids", tensor<int, 2>({1, 3}, {4, 5, 6})}};
  CHECK(map.size() == 2);
  CHECK(map.contains("x"));
  CHECK_FALSE(map.contains("i"));
  CHECK(map.find("y") == map.end());
  CHECK(map.get<int, 2>("ids")(0, 2) == 6);
  CHECK(map.at("x").is<float, 1>());
  CHECK_FALSE(map.at("x").is<float, 2>());
  CHECK(listing(map) == "ids: int32 [1, 3]\nx: float [2]\n");
  CHECK_ERROR((registers{{"x", map.at("x")}, {"x", map.at("x")}}), "\"x\"", "twice");
}

TEST_CASE("with and without leave the old map intact and share its tensors", "[core]") {
  const registers first{{"m", pair_of(1, 2)}};
  const registers second = first.with("z", pair_of(3, 4)).with("a", tensor<bool, 0>());
  const registers third = second.with("m", pair_of(5, 6)).without("a");
  CHECK(listing(first) == "m: float [2]\n");
  CHECK(listing(second) == "a: bool []\nm: float [2]\nz: float [2]\n");
  CHECK(listing(third) == "m: float [2]\nz: float [2]\n");
  CHECK(second.get<float, 1>("m")(0) == 1);
  CHECK(third.get<float, 1>("m")(0) == 5);
  CHECK(second.at("m").data() == first.at("m").data());
  CHECK(registers(second).begin() == second.begin());
  CHECK_ERROR(first.without("n"), "\"n\"", "not found");
}

TEST_CASE("nothing that the caller keeps can change a register", "[core]") {
  tensor<float, 1> source = pair_of(1, 2);
  const tensor_view<float, 1> alias = source.share();
  registers map{{"tensor", source}, {"view", alias}};
  map = map.with("const view", std::as_const(source).share()).with("moved", std::move(source));
  alias(0) = 9;
  for (const auto& [name, value] : map) {
    CAPTURE(name);
    CHECK(value.as<float, 1>()(0) == 1);
  }
}

TEST_CASE("an unshared temporary gives up its storage", "[core]") {
  tensor<float, 1> source = pair_of(1, 2);
  const float* storage = source.data();
  const registers map = registers().with("x", std::move(source));
  source = pair_of(8, 9);
  CHECK(map.at("x").data() == storage);
  CHECK(map.get<float, 1>("x")(0) == 1);
}

TEST_CASE("a strided view is stored in rows, and a looked-up view outlives its map", "[core]") {
  const std::uint8_t data[] = {1, 2, 3, 4};
  const auto stored = registers{{"t", view(data, {2, 2}, {1, 2})}}.get<std::uint8_t, 2>("t");
  CHECK(values_of(stored) == std::vector<std::uint8_t>{1, 3, 2, 4});
}

TEST_CASE("a look-up with the wrong type or rank says what is there") {
  const registers map{{"x", pair_of(1, 2)}};
  CHECK_ERROR((map.get<double, 1>("x")), "\"x\"", "float of shape [2]", "double of rank 1");
  CHECK_ERROR((map.get<float, 2>("x")), "\"x\"", "rank 2");
  CHECK_ERROR((map.get_converted<double, 2>("x")), "\"x\"", "rank 2");
  CHECK_ERROR((map.at("x").as<int, 1>()), "int32 of rank 1");
}

TEST_CASE("get_converted copies only to change the type") {
  const registers map{{"x", pair_of(1.5, -2.5)}, {"n", tensor<int, 1>({2}, {1, -1})}};
  CHECK(map.get_converted<float, 1>("x").data() == map.at("x").data());
  CHECK(values_of(map.get_converted<double, 1>("x")) == std::vector{1.5, -2.5});
  CHECK(values_of(map.get_converted<int, 1>("x")) == std::vector{1, -2});
  CHECK_ERROR((map.get_converted<unsigned, 1>("n")), "\"n\"", "element 1 is -1", "uint32");
}

TEST_CASE("reshaped shares the elements") {
  const any_tensor flat = tensor<int, 1>({6}, {1, 2, 3, 4, 5, 6});
  const any_tensor rows = flat.reshaped(shape_t<2>{2, 3});
  CHECK(rows.data() == flat.data());
  CHECK(rows.as<int, 2>()(1, 0) == 4);
  CHECK_ERROR(flat.reshaped(shape_t<2>{2, 2}), "[6]", "[2, 2]");
  CHECK_ERROR(flat.reshaped(shape_t<9>{6, 1, 1, 1, 1, 1, 1, 1, 1}), "rank above 8");
}

TEST_CASE("a missing name's error suggests the nearest names") {
  registers map;
  CHECK_ERROR(map.at("x"), "\"x\"", "no registers");
  for (const char* name :
       {"embeddings", "layer.0.bias", "layer.0.weight", "layer.10.weight", "pooler"}) {
    map = map.with(name, pair_of(0, 0));
  }
  CHECK_ERROR(map.at("layer.0.wieght"), R"("layer.0.wieght": not found)",
              R"(nearest: "layer.0.weight", "layer.10.weight", "layer.0.bias")");
  CHECK_ERROR(map.at("bert.pooler"), R"(nearest: "pooler")");
}
