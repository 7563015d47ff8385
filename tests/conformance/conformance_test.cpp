// Replays the cases that record_cases.py recorded from MXNet and ONNX Runtime: those in
// data/conformance, or in the folder that WEFT_CONFORMANCE_CASES names.
#include "support/testing.hpp"

#include <weft/io.hpp>

#include <cstdlib>
#include <filesystem>
#include <iostream>

namespace weft::test {
namespace {

shape_t<4> extended(std::span<const index_t> shape) {
  shape_t<4> result{1, 1, 1, 1};
  REQUIRE(shape.size() <= result.size());
  std::ranges::copy(shape, result.begin());
  return result;
}

/// One file, whose main input "x" has type `T`.
template <class T>
class recorded_case {
 public:
  explicit recorded_case(registers tensors) : tensors_(std::move(tensors)) {}

  template <std::size_t Rank = 1>
  tensor_view<const T, Rank> input(std::string_view name) const {
    return tensors_.get<T, Rank>(name);
  }

  template <class Number>
  Number parameter(std::string_view name) const {
    return tensors_.get_converted<Number, 0>(name)();
  }

  /// The elements of any register, as a vector of `Element`.
  template <class Element>
  tensor_view<const Element, 1> flat(std::string_view name) const {
    const any_tensor values = tensors_.at(name).converted(dtype_of<Element>);
    return values.reshaped(std::array{values.size()}).template as<Element, 1>();
  }

  std::size_t rank() const { return tensors_.at("x").rank(); }

  /// The main input with unit axes added at the end, so that each op is compiled for one rank.
  tensor_view<const T, 4> x() const {
    const any_tensor& values = tensors_.at("x");
    return values.reshaped(extended(values.shape())).template as<T, 4>();
  }

  template <class Element, std::size_t Rank>
  void compare(std::string_view name, const tensor<Element, Rank>& actual) {
    CAPTURE(name);
    REQUIRE(extended(actual.shape()) == extended(tensors_.at(name).shape()));
    const auto recorded = flat<double>(name);
    const std::vector<double> expected(recorded.data(), recorded.data() + recorded.size());
    check_close(values_of(actual), expected, std::same_as<T, double> ? 1e-12 : 2e-5);
    for (auto wanted = expected.begin(); const double got : actual) {
      const double error = std::abs(got - *wanted) / std::max(1.0, std::abs(*wanted));
      largest_error_ = std::max(largest_error_, error);
      ++wanted;
    }
  }

  double largest_error() const { return largest_error_; }

 private:
  registers tensors_;
  double largest_error_ = 0;
};

/// Calls `replay(case, mode)` for each of the op's cases of type `T`, and prints the largest error.
template <class T, class Replay>
void replay_all(std::string_view op, const Replay& replay) {
  const char* chosen = std::getenv("WEFT_CONFORMANCE_CASES");
  const std::filesystem::path folder = chosen != nullptr ? chosen : WEFT_TEST_DATA "/conformance";
  int count = 0;
  double largest_error = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder / op)) {
    const registers tensors = load_safetensors(file.path());
    if (tensors.at("x").dtype() != dtype_of<T>) continue;
    recorded_case<T> each(tensors);
    for (const options& mode : every_mode()) {
      INFO(file.path().string() << ", " << describe(mode));
      replay(each, mode);
    }
    largest_error = std::max(largest_error, each.largest_error());
    ++count;
  }
  CHECK(count > 0);
  std::cout << op << ", " << name_of(dtype_of<T>) << ": " << count << " cases, largest error "
            << largest_error << '\n';
}

template <class T, class... Settings>
auto batch_norm_of(const recorded_case<T>& each, const Settings&... settings) {
  return batch_norm(each.x(), each.input("scale"), each.input("bias"), each.input("mean"),
                    each.input("variance"), settings...);
}

TEMPLATE_TEST_CASE("gemm2 agrees with MXNet", "", float, double) {
  replay_all<TestType>("gemm2", [](recorded_case<TestType>& each, const options& mode) {
    const gemm2_params p{.transpose_a = each.template parameter<bool>("transpose_a"),
                         .transpose_b = each.template parameter<bool>("transpose_b"),
                         .alpha = each.template parameter<double>("alpha"),
                         .axis = each.template parameter<int>("axis")};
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
    const group_norm_params p{.num_groups = each.template parameter<int>("num_groups"),
                              .eps = each.template parameter<double>("eps")};
    const auto [out, centre, spread] = eval(
        mode, group_norm(each.x(), each.input("gamma"), each.input("beta"), p, output_mean_var));
    each.compare("out", out);
    each.compare("mean", centre);
    each.compare("std", spread);
  });
}

TEMPLATE_TEST_CASE("sequence_mask agrees with MXNet", "", float, double) {
  replay_all<TestType>("sequence_mask", [](recorded_case<TestType>& each, const options& mode) {
    const sequence_mask_params p{
        .use_sequence_length = each.template parameter<bool>("use_sequence_length"),
        .value = each.template parameter<double>("value"),
        .axis = each.template parameter<int>("axis")};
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
