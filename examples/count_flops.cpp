// Counts the arithmetic in a tree with `fold`, without running it.
#include <weft/weft.hpp>

#include <algorithm>
#include <iostream>

namespace {

struct cost {
  weft::index_t product_flops = 0;
  weft::index_t elementwise_flops = 0;
  int depth = 0;  ///< The longest chain of ops
};

/// A multiplication and an addition for each term of each element.
weft::index_t flops_of_product(const auto& product) {
  const weft::gemm2_params& parameters = product.parameters();
  const auto& a = product.template child<0>().shape();
  const auto rows = parameters.axis < 0 ? a.end() + parameters.axis : a.begin() + parameters.axis;
  return 2 * product.size() * (parameters.transpose_a ? *rows : a.back());
}

/// `fold` visits a shared node once, but hands its result to every parent. So the depth is what it
/// returns, and the sums, which must count a shared product once, are kept on the side.
template <weft::expression E>
cost cost_of(const E& tree) {
  cost total;
  total.depth = weft::fold(tree, [&]<class Node>(const Node& node, auto... depths) {
    if constexpr (weft::node_of<Node, weft::gemm2_op>) {
      total.product_flops += flops_of_product(node);
    } else if constexpr (weft::elementwise_node<Node>) {
      total.elementwise_flops += node.size();
    }
    return std::max({0, (depths + 1)...});
  });
  return total;
}

}  // namespace

int main() {
  const weft::index_t tokens = 128, width = 64, hidden = 256;
  const weft::tensor<float, 2> x({tokens, width}), up({width, hidden}), down({hidden, width});

  const auto h = weft::gemm2(x, up);
  const auto y = weft::gemm2(h * weft::sigmoid(h), down) + x;

  const cost total = cost_of(y);
  const weft::index_t executed = weft::explain(y).gemm_flops;
  std::cout << total.product_flops << " flops in products (the plan executes " << executed << "), "
            << total.elementwise_flops << " elementwise, " << total.depth << " ops deep\n";

  const bool right = total.product_flops == 4 * tokens * width * hidden &&
                     total.product_flops == executed &&
                     total.elementwise_flops == tokens * (2 * hidden + width) && total.depth == 5;
  return right ? 0 : 1;
}
