// Replays the cases that record_vocabulary.py recorded from PyTorch and NumPy.
#include "support/testing.hpp"

#include "conformance/recorded.hpp"

namespace weft::test {
namespace {

using recorded = recorded_case<float>;

TEST_CASE("conv agrees with PyTorch in both layouts") {
  replay_all<float>("conv", [](recorded& each, const options& mode) {
    conv_params p = conv_params_in(each);
    each.compare("out", eval(mode, conv(each.x(), each.input<4>("w"), p)));
    p.axis = -1;
    const tensor<float, 4> last = transpose(each.x(), {0, 2, 3, 1});
    each.compare("out", eval(mode, transpose(conv(last, each.input<4>("w"), p), {0, 3, 1, 2})));
  });
}

TEST_CASE("pooling agrees with PyTorch") {
  replay_all<float>("pooling", [](recorded& each, const options& mode) {
    pool_params p = pool_params_in(each);
    each.compare("average", eval(mode, average_pool(each.x(), p)));
    p.dilation = each.pair("dilation");
    each.compare("max", eval(mode, max_pool(each.x(), p)));
  });
}

TEST_CASE("reductions, scans and top_k agree with PyTorch") {
  replay_all<float>("along_axis", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x");
    const int axis = each.parameter<int>("axis");
    each.compare("argmax", eval(mode, argmax(x, axis)));
    each.compare("argmin", eval(mode, argmin(x, axis)));
    each.compare("prod", eval(mode, prod(x, axis)));
    each.compare("logsumexp", eval(mode, logsumexp(x, axis)));
    each.compare("cumsum", eval(mode, cumsum(x, axis)));
    each.compare("cumprod", eval(mode, cumprod(x, axis)));
    each.compare("linear_scan", eval(mode, linear_scan(each.input<3>("factors"), x, {axis})));
    const auto [values, indices] = eval(mode, top_k(x, each.parameter<int>("k"), {axis}));
    each.compare("values", values);
    each.compare("indices", indices);
  });
}

TEST_CASE("padding, joining and indexing agree with NumPy and PyTorch") {
  replay_all<float>("indexing", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), updates = each.input<3>("updates");
    const int axis = each.parameter<int>("axis");
    for (const pad_mode way : {pad_mode::constant, pad_mode::edge, pad_mode::reflect}) {
      each.compare(name_of(way), eval(mode, pad(x, axis, each.parameter<int>("before"),
                                                each.parameter<int>("after"), {.mode = way})));
    }
    each.compare("scatter_add",
                 eval(mode, scatter_add(x, each.integers<1>("rows"), updates, {axis})));
    each.compare("take_along_axis",
                 eval(mode, take_along_axis(x, each.integers<3>("entries"), {axis})));
    each.compare("concat", eval(mode, concat(x, updates, x, axis)));
    each.compare("stack", eval(mode, stack(x, -x, x, axis)));
  });
}

TEST_CASE("einsum agrees with NumPy, and cross_entropy with PyTorch") {
  replay_all<float>("contractions", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), y = each.input<3>("y");
    each.compare("scores", eval(mode, einsum<"...qd,...kd">(x, y)));
    each.compare("triple", eval(mode, einsum<"bqd,bkd,bke->eq">(x, y, y)));
    each.compare("cross_entropy", eval(mode, cross_entropy(x, each.integers<2>("labels"))));
  });
}

TEST_CASE("trigonometry and rounding agree with PyTorch") {
  replay_all<float>("elementwise", [](recorded& each, const options& mode) {
    const auto x = each.input<3>("x"), y = each.input<3>("y");
    each.compare("sin", eval(mode, sin(x)));
    each.compare("cos", eval(mode, cos(x)));
    each.compare("tan", eval(mode, tan(x)));
    each.compare("atan", eval(mode, atan(x)));
    each.compare("floor", eval(mode, floor(x)));
    each.compare("ceil", eval(mode, ceil(x)));
    each.compare("round", eval(mode, round(x)));
    each.compare("sign", eval(mode, sign(x)));
    each.compare("square", eval(mode, square(x)));
    each.compare("expm1", eval(mode, expm1(x)));
    each.compare("log1p", eval(mode, log1p(y)));
    each.compare("atan2", eval(mode, atan2(x, y)));
    each.compare("remainder", eval(mode, remainder(x, y)));
  });
}

}  // namespace
}  // namespace weft::test
