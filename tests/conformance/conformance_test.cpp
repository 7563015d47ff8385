// Replays the cases that record_cases.py recorded from MXNet and ONNX Runtime.
#include "support/testing.hpp"

#include "conformance/recorded.hpp"

namespace weft::test {
namespace {

template <class T, class... Settings>
auto batch_norm_of(const recorded_case<T>& each, const Settings&... settings) {
  return batch_norm(each.x(), each.input("scale"), each.input("bias"), each.input("mean"),
                    each.input("variance"), settings...);
}

TEMPLATE_TEST_CASE("gemm2 agrees with MXNet", "", float, double) {
  replay_all<TestType>("gemm2", [](recorded_case<TestType>& each, const options& mode) {
    const gemm2_params p = gemm2_params_in(each);
    const auto multiply = [&]<class A>(const A& a) {
      each.compare("out", eval(mode, gemm2(a, each.template input<A::rank>("b"), p)));
    };
    switch (each.rank()) {
      case 2: return multiply(each.template input<2>("x"));
      case 3: return multiply(each.template input<3>("x"));
      default: return multiply(each.template input<4>("x"));
    }
  });
}

TEMPLATE_TEST_CASE("group_norm agrees with MXNet", "", float, double) {
  replay_all<TestType>("group_norm", [](recorded_case<TestType>& each, const options& mode) {
    const group_norm_params p = group_norm_params_in(each);
    const auto [out, centre, spread] = eval(
        mode, group_norm(each.x(), each.input("gamma"), each.input("beta"), p, output_mean_var));
    each.compare("out", out);
    each.compare("mean", centre);
    each.compare("std", spread);
  });
}

TEMPLATE_TEST_CASE("sequence_mask agrees with MXNet", "", float, double) {
  replay_all<TestType>("sequence_mask", [](recorded_case<TestType>& each, const options& mode) {
    const sequence_mask_params p = sequence_mask_params_in(each);
    each.compare("out", eval(mode, sequence_mask(each.x(), each.input("lengths"), p)));
  });
}

TEMPLATE_TEST_CASE("multi_all_finite agrees with MXNet", "", float, double) {
  replay_all<TestType>("multi_all_finite", [](recorded_case<TestType>& each, const options& mode) {
    const multi_all_finite_params p{.num_arrays = each.template parameter<int>("num_arrays"),
                                    .init_output = each.template parameter<bool>("init_output")};
    std::vector arrays(1, each.template flat<TestType>("x"));
    while (std::ssize(arrays) < p.num_arrays) {
      arrays.push_back(each.template flat<TestType>("x" + std::to_string(arrays.size())));
    }
    tensor<float, 1> flag = each.template flat<float>("before");
    eval(mode, into(flag, multi_all_finite(arrays, p)));
    each.compare("out", flag);
  });
}

TEMPLATE_TEST_CASE("batch_norm agrees with ONNX Runtime", "", float, double) {
  replay_all<TestType>("batch_norm", [](recorded_case<TestType>& each, const options& mode) {
    const batch_norm_params p{.epsilon = each.template parameter<double>("epsilon")};
    each.compare("out", eval(mode, batch_norm_of(each, p)));
  });
}

TEMPLATE_TEST_CASE("training batch_norm agrees with ONNX Runtime", "", float, double) {
  replay_all<TestType>("batch_norm_training", [](auto& each, const options& mode) {
    const batch_norm_params p{.epsilon = each.template parameter<double>("epsilon"),
                              .momentum = each.template parameter<double>("momentum")};
    const auto [out, centre, spread] = eval(mode, batch_norm_of(each, p, training));
    each.compare("out", out);
    each.compare("running_mean", centre);
    each.compare("running_variance", spread);
  });
}

}  // namespace
}  // namespace weft::test
