// The gradients of elementwise ops, and what `grad` promises of any expression.
#define WEFT_SINGLE_TARGET
#include "dsl/gradient/checks.hpp"

namespace weft::test {
namespace {

using vector = tensor<double, 1>;

TEST_CASE("each elementwise op has its derivative") {
  auto x = reals({9}, 1, 0.1, 0.9), y = reals({9}, 2, 0.2, 0.8);
  check_gradients(sqrt(x) + rsqrt(y) - exp(x) * log(y) + expm1(x) / log1p(y), x, y);
  check_gradients(sin(x) + cos(y) + tan(x) + atan(y) + atan2(x, y) + pow(x, y), x, y);
  check_gradients(tanh(x) + erf(y) + sigmoid(-x) + softplus(y) + silu(x) + gelu(y) + gelu_tanh(x),
                  x, y);
  check_gradients(abs(x - y) + square(x) + floor(y) + remainder(x, y) +
                      minimum(x, y) * maximum(x, 0.5) + clamp(x, y - 0.1, y),
                  x, y);
}

TEST_CASE("kinks and branches not taken give the stated gradients") {
  const vector x({3}, {-1, 0, 2});
  const auto slope = [&](const auto& y) { return grad(sum(y), x); };
  check_values(slope(where(x > 0, log(x), 0)), {0, 0, 0.5});
  check_values(slope(relu(x) + abs(x)), {-1, 0, 2});
  check_values(slope(maximum(x, 0) + 10 * clamp(x, -1, 0)), {10, 10.5, 1});
  check_values(slope(x * stop_gradient(x)), {-1, 0, 2});
  check_values(slope(cast<double>(x > 0)), {0, 0, 0});
  check_values(slope(sqrt(x)), {NAN, INFINITY, std::sqrt(0.125)});
  check_values(slope(pow(x, 0) + pow(0, x)), {0, 0, 0});
  check_values(slope(grad(sum(x * 2), x)), {0, 0, 0});
}

TEST_CASE("NaN that wins gets the gradient, as in PyTorch") {
  const vector x({3}, {-1, NAN, 2});
  check_values(grad(sum(relu(x)), x), {0, 1, 1});
  check_values(grad(sum(maximum(x, 0) + 10 * minimum(0, x)), x), {10, 11, 1});
  check_values(grad(max(x), x), {0, 1, 0});
}

TEST_CASE("every use adds up: shared, broadcast, traced and through views") {
  auto x = reals({3, 4}, 1);
  auto row = reals({4}, 2);
  const auto shared = tanh(x * row);
  const auto mix = traced([](auto a, auto b) { return a * b + a; });
  check_gradients(mix(shared, row) + sum(shared * slice(x, 0, 2, 3), 0), x, row);

  const auto part = slice(x, 1, 1, 3);
  check_values(grad(sum(part * 3), part), std::vector<double>(6, 3));
  CHECK_ERROR(eval(grad(sum(part), row)), "grad", "does not read", "[4]");
  CHECK_ERROR(eval(grad(sum(x), part)), "grad", "does not read", "[3, 2]");
  CHECK_ERROR(eval(grad(sum(x) + sum(part), part)), "grad", "shares memory", "[3, 4]");
  check_values(grad(sum(part) + sum(slice(x, 1, 0, 1)), part), std::vector<double>(6, 1));
  const auto copied = reshape(transpose(x), {12});
  CHECK_ERROR(eval(grad(sum(x) + sum(copied), copied)), "grad", "shares memory", "[3, 4]");
  CHECK_ERROR(eval(grad(sum(part) + sum(copied), part)), "grad", "shares memory", "[12]");
  CHECK_ERROR(vjp(x, slice(x, 0, 0, 1), x), "vjp", "[1, 4]", "[3, 4]");
}

TEST_CASE("one plan takes the loss, its gradients and the step") {
  struct {
    tensor<float, 2> w{{1, 1}};
    tensor<float16, 1> offset{{1}};
  } model;
  const tensor<float, 2> x({2, 1}, {1, 2}), target({2, 1}, {3, 6});
  tensor<float, 0> value;
  const auto loss = mean(square(gemm2(x, model.w) + model.offset - target));
  const auto [by_w, by_offset] = grad(loss, model);
  const plan step = prepare(into(value, loss), into(model.w, model.w - 0.1 * by_w),
                            into(model.offset, model.offset - 0.1 * by_offset));
  STATIC_REQUIRE(std::same_as<element_of<decltype(by_offset)>, float>);
  check_values(by_offset, {-9});
  step.run();
  CHECK((value() == 22.5F && model.w(0, 0) == 1.5F && model.offset(0) == float16(0.9F)));
  CHECK(explain(loss, by_w).gemm_flops == 8);
}

TEST_CASE("a gradient keeps static extents, and can be differentiated again") {
  auto x = reals({2, 3}, 1), w = reals({3, 3}, 2);
  const auto known_x = fixed<2, 3>(x);
  STATIC_REQUIRE(static_shape<decltype(grad(sum(known_x), known_x))> == shape_t<2>{2, 3});
  check_values(grad(sum(known_x * 2), known_x), std::vector<double>(6, 2));

  const auto first = grad(sum(square(softmax(layer_norm(gemm2(x, w), 1, 0)))), x);
  check_against(first, [&] { return eval(first); }, x, w);
}

struct halved_op {
  static constexpr std::string_view name = "halved";

  template <class X>
  static layout<double, X::rank> infer(const X& x) {
    return {x.shape()};
  }
  static auto expand(const auto& x) { return round(x / 2); }
  static auto vjp(const auto& g, const auto& /*y*/, const auto& /*x*/) { return g / 2; }
};

/// Changes nothing, and passes back `scale` times the first `count` gradients less their mean.
struct centring_op {
  static constexpr std::string_view name = "centring";
  double scale;
  int count;

  template <class X>
  static layout<double, X::rank> infer(const X& x) {
    return {x.shape()};
  }
  static auto expand(const auto& x) { return x; }
  auto vjp(const auto& g, const auto& /*y*/, const auto& /*x*/) const {
    return slice(scale * (g - mean(g, 1, keepdims)), 1, 0, count);
  }
};

TEST_CASE("a user's rule has its own parameters, sees no padding, and is checked") {
  const tensor<double, 2> x({1, 4});
  const tensor<int, 1> lengths({1}, {1});
  const auto loss = [&](double scale, int count) {
    return sum(ragged(make_node(centring_op{scale, count}, x), lengths, 1));
  };
  check_values(grad(loss(-4, 4) + loss(40, 4), x), {27, -9, -9, -9});
  CHECK_ERROR(eval(grad(loss(1, 3), x)), "centring", "[1, 3]", "[1, 4]");
}

TEST_CASE("an op of your own can have a rule") {
  const vector x({2}, {1, 6});
  check_values(grad(sum(make_node(halved_op{}, x)), x), {0.5, 0.5});
}

}  // namespace
}  // namespace weft::test
