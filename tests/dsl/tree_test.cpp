#include "support/testing.hpp"

#include <boost/hana/equal.hpp>

#include <sstream>

namespace {

using namespace weft;
using namespace weft::test;
namespace hana = boost::hana;

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

template <int Count>
auto residual_blocks(const auto& x, const tensor<float, 2>& w) {
  if constexpr (Count == 0) {
    return x;
  } else {
    return residual_blocks<Count - 1>(gemm2(x, w) + x, w);
  }
}

auto main_pipeline() {
  const tensor<float, 3> x({32, 128, 256});
  const tensor<float, 2> w({256, 256});
  const tensor<float, 1> gamma({256}), beta({256});
  const tensor<int, 1> lengths = eval(broadcast_to(100, {32}));
  return gemm2(x, w) | group_norm(gamma, beta, {.num_groups = 8, .axis = -1, .batch_axes = 2}) |
         sequence_mask(lengths, {.axis = 1});
}

TEST_CASE("a node shows its op, parameters and children") {
  const tensor<float, 2> x({3, 4}), w({4, 5});
  const auto y = weft::relu(weft::gemm2(x, w, {.alpha = 2}));
  static_assert(weft::node_of<decltype(y), weft::relu_op>);
  static_assert(std::same_as<weft::element_of<decltype(y)>, float> && decltype(y)::rank == 2);
  static_assert(weft::stage_count<decltype(y)> == 2);

  const auto& product = y.child<0>();
  CHECK(product.parameters().alpha == 2);
  CHECK(product.child<1>().data() == w.data());

  static_assert(decltype(hana::length(product.children()))::value == 2);
  static_assert(elementwise_node<decltype(y)> && !elementwise_node<decltype(product)>);
  CHECK(product.shape() == shape_t<2>{3, 5});
  CHECK(product.identity() != nullptr);
  CHECK(product.identity() == decltype(y)(y).child<0>().identity());
  CHECK(product.identity() != gemm2(x, w, {.alpha = 2}).identity());
}

TEST_CASE("stage types are distinct and list producers first") {
  const tensor<float, 2> x;
  const tensor<int, 1> lengths;
  using masked = decltype(sequence_mask(gemm2(gemm2(x, x), x), lengths));
  STATIC_REQUIRE(decltype(stage_types<masked> == hana::tuple_t<gemm2_op, sequence_mask_op>)::value);
  STATIC_REQUIRE(stage_count<decltype(relu(x * 2 + 1))> == 1);
  STATIC_REQUIRE(stage_count<decltype(x)> == 1);
  STATIC_REQUIRE(stage_count<decltype(transpose(gemm2(x, x), {1, 0}))> == 1);
  STATIC_REQUIRE(stage_count<decltype(x - mean(x))> == 2);
  STATIC_REQUIRE(stage_count<decltype(main_pipeline())> >= 4);
}

TEST_CASE("transform rewrites from the leaves up and keeps what no rule matches") {
  const tensor<float, 1> x({3}, {-1, 0, 2});
  const auto y = relu(x * 3) + 1;

  const auto rules =
      weft::overloaded{[](const weft::scalar<float>& leaf) { return weft::scalar(2 * leaf.value); },
                       [](const weft::node_of<weft::relu_op> auto& match) {
                         return weft::abs(match.template child<0>());
                       }};
  const auto rewritten = weft::transform(y, rules);

  check_values(rewritten, {8, 2, 14});
  check_values(y, {1, 1, 7});
}

TEST_CASE("transform checks the shapes of what it builds") {
  const tensor<float, 1> x({3}), y({3}), longer({4});
  const auto swap_x = [&](const tensor_view<const float, 1>& leaf) {
    return leaf.data() == x.data() ? longer.share() : leaf;
  };
  CHECK(transform(x * 2, swap_x).shape() == shape_t<1>{4});
  CHECK_THROWS_AS(transform(x + y, swap_x), error);
}

TEST_CASE("transform keeps shared nodes shared and equal types apart") {
  const tensor<float, 2> a({1, 1}, {2}), b({1, 1}, {3});
  int calls = 0;
  const auto doubled = [&](const node_of<gemm2_op> auto& match) {
    ++calls;
    return gemm2(match.template child<0>(), match.template child<1>(), {.alpha = 2});
  };

  const auto h = gemm2(a, b);
  const auto shared = transform(h * h, doubled);
  CHECK(calls == 1);
  CHECK(shared.child<0>().identity() == shared.child<1>().identity());
  CHECK(explain(shared).gemm_flops == 2);
  check_values(shared, {144});

  const auto apart = transform(h * gemm2(b, b), doubled);
  CHECK(explain(apart).gemm_flops == 4);
  check_values(apart, {216});
}

TEST_CASE("transform and fold reach into lists") {
  const std::vector<tensor<float, 1>> arrays{tensor<float, 1>({1}, {3}),
                                             tensor<float, 1>({1}, {4})};
  const auto doubled = transform(global_norm(arrays),
                                 [](const tensor_view<const float, 1>& leaf) { return leaf * 2; });
  check_values(doubled, {10});

  const overloaded count_leaves{
      [](const expression auto&, auto... counts) { return std::max(1, (0 + ... + counts)); },
      []<class E>(const list<E>&, const std::vector<int>& counts) {
        return counts.at(0) + counts.at(1);
      }};
  CHECK(fold(doubled, count_leaves) == 4);
}

TEST_CASE("fold passes the results of children in order") {
  const tensor<float, 1> x({2});
  const auto y = relu(x - 1);

  const auto spell = weft::overloaded{
      [](const weft::scalar<float>&) { return std::string("number"); },
      [](const weft::tensor_view<const float, 1>&) { return std::string("tensor"); },
      [](const weft::any_node auto& node, const auto&... children) {
        return (std::string(node.op().name) + "(" + (... + (" " + children))) + " )";
      }};
  CHECK(weft::fold(y, spell) == "relu( subtract( tensor number ) )");
}

TEST_CASE("eight residual blocks stay small, and each product is visited and computed once") {
  const tensor<float, 2> x({1, 2}, {1, -3}), identity({2, 2}, {1, 0, 0, 1});
  const auto y = residual_blocks<8>(x.share(), identity);
  STATIC_REQUIRE(sizeof(y) <= 8 * sizeof(residual_blocks<1>(x.share(), identity)));

  int products = 0;
  fold(y, [&]<class E>(const E&, auto...) { return products += node_of<E, gemm2_op> ? 1 : 0; });
  CHECK(products == 8);
  CHECK(explain(y).gemm_flops == 8 * (2 * 2 * 2));
  check_values(y, {256, -768});
}

TEST_CASE("explain prints parameters, shapes and passes") {
  std::ostringstream stream;
  stream << explain(main_pipeline());
  const std::string text = stream.str();
  INFO(text);
  CHECK(text.starts_with("sequence_mask {"));
#if BOOST_PFR_CORE_NAME_ENABLED
  CHECK(has(text, "group_norm {num_groups = 8, eps = 1e-05, axis = -1, batch_axes = 2}"));
#else
  CHECK(has(text, "group_norm {8, 1e-05, -1, 2}"));
#endif
  CHECK(occurrences(text, "[32, 128, 256]\n") >= 4);
  CHECK(has(text, "pass 1: one loop over"));
}

TEST_CASE("explain and to_dot show a shared node once") {
  const tensor<float, 2> a({2, 2});
  const auto h = gemm2(a, a);
  CHECK(occurrences(explain(h * h).tree, "gemm2 {") == 0);
  CHECK(occurrences(explain(h * h).tree, "gemm2 #1 {") == 1);
  CHECK(occurrences(explain(h * h).tree, "gemm2 #1, as above") == 1);
  CHECK(occurrences(to_dot(h * h), "\"gemm2") == 1);
}

TEST_CASE("a deep model's report leads with a summary, and shows each repeated part once") {
  const tensor<float, 2> x({64, 256});
  const std::vector<tensor<float, 2>> weights(40, tensor<float, 2>({256, 256}));
  any_expression h = x;
  for (const auto& w : weights) h = h + label(softmax(gemm2(h, w)), "mix");
  const explanation report = profile(prepare({.fuse = false}, h));
  const std::string text = (std::ostringstream() << report).str();
  INFO(text);
  CHECK(report.passes.size() == 200);
  CHECK(occurrences(text, "\n") < 60);
  CHECK(text.find("bytes of scratch") < text.find("whole buffers for gemm2"));
  CHECK(text.find("%  mix: gemm2, in 40 stages") < text.find("pass 1 and 39 like it"));
  CHECK(has(report.tree, "like an earlier one"));
  CHECK(occurrences(to_dot(report), "mix: gemm2") == 1);
  CHECK(occurrences(to_dot(report), "dashed") >= 1);
}

TEST_CASE("the lines of a deep chain stay short, and give their depth") {
  any_expression h = tensor<float, 1>({4});
  for (int step = 0; step < 100; ++step) h = exp(h);
  CHECK(explain(h).tree.ends_with("\n" + std::string(48, ' ') + "(100) tensor: float[4]\n"));
}

TEST_CASE("to_dot boxes the nodes of each pass") {
  const std::string fused = weft::to_dot(main_pipeline());
  INFO(fused);
  CHECK(occurrences(fused, "label=") == 8 + 1);
  CHECK(occurrences(fused, " -> ") == 7);
  REQUIRE(occurrences(fused, "subgraph") == 1);
  const auto start = fused.find("subgraph");
  const std::string box = fused.substr(start, fused.find("  }\n", start) - start);
  for (const char* op : {"gemm2", "group_norm", "sequence_mask"}) CHECK(has(box, op));
  CHECK(!has(box, "tensor"));

  CHECK(occurrences(to_dot(main_pipeline(), {.fuse = false}), "subgraph") == 3);
}

}  // namespace
