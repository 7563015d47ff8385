// Differentiates an elementwise tree symbolically with `fold`. The derivative is a tree like any
// other, and runs as one loop.
#include <weft/weft.hpp>

#include <iostream>

namespace {

// Each rule takes the op, its operands, and then their derivatives.
auto rule(weft::add_op, auto, auto, auto da, auto db) { return da + db; }
auto rule(weft::subtract_op, auto, auto, auto da, auto db) { return da - db; }
auto rule(weft::multiply_op, auto a, auto b, auto da, auto db) { return da * b + a * db; }
auto rule(weft::divide_op, auto a, auto b, auto da, auto db) { return (da - a / b * db) / b; }
auto rule(weft::negative_op, auto, auto da) { return -da; }
auto rule(weft::exp_op, auto a, auto da) { return weft::exp(a) * da; }
auto rule(weft::log_op, auto a, auto da) { return da / a; }
auto rule(weft::sqrt_op, auto a, auto da) { return da / (2 * weft::sqrt(a)); }

/// The derivative of each element of `tree` with respect to the same element of `x`.
template <weft::expression E>
auto derivative(const E& tree, const weft::tensor<double, 1>& x) {
  const weft::overloaded chain_rule{
      [](const weft::scalar<double>&) { return weft::scalar(0.0); },
      [&](const weft::tensor_view<const double, 1>& leaf) {
        return weft::scalar(leaf.data() == x.data() ? 1.0 : 0.0);
      },
      [](const weft::elementwise_node auto& node, const auto&... derivatives) {
        return boost::hana::unpack(node.children(), [&](const auto&... operands) {
          return rule(node.op(), operands..., derivatives...);
        });
      }};
  return weft::fold(tree, chain_rule);
}

}  // namespace

int main() {
  weft::tensor<double, 1> x = weft::cast<double>(weft::iota(100)) / 25 + 0.5;
  const weft::tensor<double, 1> a = 3 - x / 2;

  const auto y = weft::exp(-x) * a + weft::log(x) / weft::sqrt(x) - x;
  const auto slope = derivative(y, x);
  static_assert(weft::stage_count<decltype(slope)> == 1);
  const auto symbolic = weft::eval(slope);

  // `y` reads `x` when it runs, so moving `x` gives central differences.
  const double step = 1e-5;
  x += step;
  const auto above = weft::eval(y);
  x -= 2 * step;
  const auto below = weft::eval(y);

  const double error = weft::eval(weft::max(weft::abs((above - below) / (2 * step) - symbolic)))();
  std::cout << "dy/dx at 0.5: " << symbolic(0) << '\n'
            << "Largest distance from finite differences: " << error << '\n';
  return error < 1e-7 ? 0 : 1;
}
