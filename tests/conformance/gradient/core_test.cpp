// Replays the gradients that record_core_gradients.py recorded from MXNet.
#define WEFT_SINGLE_TARGET
#include "conformance/recorded.hpp"

#include "conformance/gradient/compare.hpp"

namespace weft::test {
namespace {

TEMPLATE_TEST_CASE("the gradients of gemm2 agree with MXNet", "", float, double) {
  replay_all<TestType>("gradient/core/gemm2", [](auto& each, const options& mode) {
    const auto compare = [&]<class X>(const X& x) {
      const auto b = each.template input<X::rank>("b");
      COMPARE("out", gemm2(x, b, gemm2_params_in(each)), x, b);
    };
    switch (each.rank()) {
      case 2: return compare(each.template input<2>("x"));
      case 3: return compare(each.template input<3>("x"));
      default: return compare(each.template input<4>("x"));
    }
  });
}

TEMPLATE_TEST_CASE("the gradients of group_norm agree with MXNet", "", float, double) {
  replay_all<TestType>("gradient/core/group_norm", [](auto& each, const options& mode) {
    const auto x = each.x();
    const auto gamma = each.input("gamma"), beta = each.input("beta");
    COMPARE("out", group_norm(x, gamma, beta, group_norm_params_in(each)), x, gamma, beta);
  });
}

TEMPLATE_TEST_CASE("the gradient of sequence_mask agrees with MXNet", "", float, double) {
  replay_all<TestType>("gradient/core/sequence_mask", [](auto& each, const options& mode) {
    const auto x = each.x();
    const auto y = sequence_mask(x, each.input("lengths"), sequence_mask_params_in(each));
    COMPARE("out", y, x);
  });
}

TEMPLATE_TEST_CASE("the gradients of batch_norm agree with MXNet", "", float, double) {
  replay_all<TestType>("gradient/core/batch_norm", [](auto& each, const options& mode) {
    const auto x = each.x();
    const auto scale = each.input("scale"), bias = each.input("bias"), mean = each.input("mean"),
               variance = each.input("variance");
    const batch_norm_params p{.epsilon = each.template parameter<double>("epsilon")};
    const auto compare = [&](const auto& y) { COMPARE("out", y, x, scale, bias); };
    if (each.template parameter<bool>("training"))
      return compare(batch_norm(x, scale, bias, mean, variance, p, training).out);
    compare(batch_norm(x, scale, bias, mean, variance, p));
  });
}

}  // namespace
}  // namespace weft::test
