// Replays the gradients that record_gradients.py recorded from PyTorch.
#define WEFT_SINGLE_TARGET
#include "conformance/recorded.hpp"

#include "conformance/gradient/compare.hpp"

namespace weft::test {
namespace {

using recorded = recorded_case<float>;

/// `COMPARE` for a function of one variable, and perhaps of parameters.
#define COMPARE_OP(op, x, ...) COMPARE(#op, op(x __VA_OPT__(, ) __VA_ARGS__), x)

TEST_CASE("the gradients of smooth elementwise ops agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/smooth", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x");
    const auto y = each.input<2>("y");
    COMPARE_OP(exp, x);
    COMPARE_OP(expm1, x);
    COMPARE_OP(sin, x);
    COMPARE_OP(cos, x);
    COMPARE_OP(tan, x);
    COMPARE_OP(atan, x);
    COMPARE_OP(tanh, x);
    COMPARE_OP(erf, x);
    COMPARE_OP(sigmoid, x);
    COMPARE_OP(sqrt, y);
    COMPARE_OP(rsqrt, y);
    COMPARE_OP(log, y);
    COMPARE_OP(log1p, y);
    COMPARE_OP(softplus, x);
    COMPARE_OP(silu, x);
    COMPARE_OP(gelu, x);
    COMPARE_OP(gelu_tanh, x);
    COMPARE("arithmetic", (square(x) - y) * -x / y + y, x, y);
    COMPARE("pow", pow(y, x), x, y);
    COMPARE("atan2", atan2(x, y), x, y);
    COMPARE("remainder", remainder(x, y), x, y);
  });
}

TEST_CASE("gradients at zeros and among equals agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/kinks", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), y = each.input<3>("y");
    const int axis = each.parameter<int>("axis");
    COMPARE_OP(relu, x);
    COMPARE_OP(abs, x);
    COMPARE("minimum", minimum(x, y), x, y);
    COMPARE("maximum", maximum(x, y), x, y);
    COMPARE_OP(clamp, x, -0.5, 0.5);
    COMPARE("where", where(x > y, x, y), x, y);
    COMPARE_OP(max, x, axis);
    COMPARE_OP(min, x, axis);
    COMPARE_OP(prod, x, axis);
    COMPARE_OP(cumprod, x, axis);
  });
}

TEST_CASE("the gradients of reductions, softmax and scans agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/along_axis", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), factors = each.input<3>("factors");
    const int axis = each.parameter<int>("axis");
    COMPARE_OP(sum, x, axis);
    COMPARE_OP(mean, x, axis);
    COMPARE_OP(variance, x, axis);
    COMPARE_OP(logsumexp, x, axis);
    COMPARE_OP(cumsum, x, axis);
    COMPARE_OP(softmax, x, axis);
    COMPARE_OP(log_softmax, x, axis);
    COMPARE("top_k", top_k(x, each.parameter<int>("k"), {axis}).values, x);
    COMPARE("linear_scan", linear_scan(factors, x, {axis}), x, factors);
    COMPARE("global_norm", global_norm(x, factors), x, factors);
  });
}

TEST_CASE("the gradients of norms agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/norms", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x");
    const auto gamma = each.input("gamma"), beta = each.input("beta"),
               variance = each.input("variance");
    const auto eps = each.parameter<double>("eps");
    const batch_norm_params last{.epsilon = eps, .axis = -1};
    COMPARE("layer_norm", layer_norm(x, gamma, beta, {eps}), x, gamma, beta);
    COMPARE("rms_norm", rms_norm(x, gamma, {eps}), x, gamma);
    COMPARE("group_norm", group_norm(x, gamma, beta, {each.parameter<int>("groups"), eps, -1}), x,
            gamma, beta);
    COMPARE("training", batch_norm(x, gamma, beta, 0, 1, last, training).out, x, gamma, beta);
    COMPARE("inference", batch_norm(x, gamma, 0, beta, variance, last), x, gamma, beta, variance);
  });
}

TEST_CASE("the gradients of views, joins and indexing agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/views", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), updates = each.input<3>("updates");
    const auto rows = each.flat<index_t>("rows"), amounts = each.flat<index_t>("amounts");
    const int axis = each.parameter<int>("axis");
    const auto flat = reshape(transpose(x, {2, 0, 1}), {-1, x.shape()[1]});
    COMPARE("rearranged", slice(flat, 0, -1, -1 - x.size(), -2), x);
    COMPARE("broadcast_to", broadcast_to(slice(x, 1, 0, 1), x.shape()), x);
    COMPARE_OP(windows, x, axis, 2);
    COMPARE("concat", concat(x, updates, x, axis), x, updates);
    COMPARE("stack", stack(x, x, axis), x);
    for (const pad_mode way : {pad_mode::constant, pad_mode::edge, pad_mode::reflect})
      COMPARE(name_of(way), pad(x, axis, amounts(0), amounts(1), {.mode = way}), x);
    COMPARE_OP(gather, x, rows, {axis});
    COMPARE_OP(take_along_axis, x, each.integers<3>("entries"), {axis});
    COMPARE("scatter_add", scatter_add(x, rows, updates, {axis}), x, updates);
  });
}

TEST_CASE("the gradients of contractions, and of a gradient, agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/contractions", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), y = each.input<3>("y");
    const auto scores = gemm2(x, y, {.transpose_b = true, .alpha = 0.5});
    const auto live = ragged(scores, each.integers<1>("lengths"), 2);
    COMPARE("einsum", einsum<"bqd,bkd,bke->eq">(x, y, y), x, y);
    COMPARE("attention", gemm2(softmax(causal(live, each.parameter<int>("offset"))), y), x, y);
    COMPARE_OP(cross_entropy, x, each.integers<2>("labels"));
    COMPARE("second", grad(sum(tanh(gemm2(x, y, {.transpose_b = true}))), x), x, y);
  });
}

TEST_CASE("the gradients of conv and pooling agree with PyTorch") {
  replay_all<float>("gradient/vocabulary/windows", [](recorded& each, const options& mode) {
    const auto x = each.x(), w = each.input<4>("w");
    COMPARE("conv", conv(x, w, conv_params_in(each)), x, w);
    pool_params p = pool_params_in(each);
    COMPARE_OP(average_pool, x, p);
    p.dilation = each.pair("dilation");
    COMPARE_OP(max_pool, x, p);
  });
}

}  // namespace
}  // namespace weft::test
