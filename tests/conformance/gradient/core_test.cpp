// Replays the gradients that record_core_gradients.py recorded from MXNet.
#define WEFT_SINGLE_TARGET
#include "conformance/recorded.hpp"

#include "conformance/gradient/compare.hpp"

namespace weft::test {
namespace {

using recorded = recorded_case<double>;

TEST_CASE("the gradients of gemm2 agree with MXNet") {
  replay_all<double>("gradient/core/gemm2", [](recorded& each, const options& mode) {
    const auto compare = [&]<class X>(const X& x) {
      const auto b = each.input<X::rank>("b");
      COMPARE("out", gemm2(x, b, gemm2_params_in(each)), x, b);
    };
    switch (each.rank()) {
      case 2: return compare(each.input<2>("x"));
      case 3: return compare(each.input<3>("x"));
      default: return compare(each.input<4>("x"));
    }
  });
}

TEST_CASE("the gradients of group_norm agree with MXNet") {
  replay_all<double>("gradient/core/group_norm", [](recorded& each, const options& mode) {
    const auto x = each.x();
    const auto gamma = each.input("gamma"), beta = each.input("beta");
    COMPARE("out", group_norm(x, gamma, beta, group_norm_params_in(each)), x, gamma, beta);
  });
}

TEST_CASE("the gradient of sequence_mask agrees with MXNet") {
  replay_all<double>("gradient/core/sequence_mask", [](recorded& each, const options& mode) {
    const auto x = each.x();
    const auto y = sequence_mask(x, each.input("lengths"), sequence_mask_params_in(each));
    COMPARE("out", y, x);
  });
}

TEST_CASE("the gradients of batch_norm agree with MXNet") {
  replay_all<double>("gradient/core/batch_norm", [](recorded& each, const options& mode) {
    const auto x = each.x();
    const auto scale = each.input("scale"), bias = each.input("bias"), mean = each.input("mean"),
               variance = each.input("variance");
    const batch_norm_params p{.epsilon = each.parameter<double>("epsilon")};
    const auto compare = [&](const auto& y) { COMPARE("out", y, x, scale, bias); };
    if (each.parameter<bool>("training"))
      return compare(batch_norm(x, scale, bias, mean, variance, p, training).out);
    compare(batch_norm(x, scale, bias, mean, variance, p));
  });
}

}  // namespace
}  // namespace weft::test
