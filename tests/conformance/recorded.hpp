// Reads recorded cases: those in data/conformance, or in the folder that WEFT_CONFORMANCE_CASES
// names.
#pragma once

#include "support/testing.hpp"

#include <weft/io.hpp>

#include <cstdlib>
#include <filesystem>
#include <iostream>

namespace weft::test {

inline shape_t<4> extended(std::span<const index_t> shape) {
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

  template <std::size_t Rank>
  tensor_view<const std::int64_t, Rank> integers(std::string_view name) const {
    return tensors_.get<std::int64_t, Rank>(name);
  }

  spatial pair(std::string_view name) const {
    const auto numbers = flat<index_t>(name);
    return {numbers(0), numbers(1)};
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
    for (auto wanted = expected.begin(); const double got : values_of(actual)) {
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

gemm2_params gemm2_params_in(const auto& each) {
  return {.transpose_a = each.template parameter<bool>("transpose_a"),
          .transpose_b = each.template parameter<bool>("transpose_b"),
          .alpha = each.template parameter<double>("alpha"),
          .axis = each.template parameter<int>("axis")};
}

group_norm_params group_norm_params_in(const auto& each) {
  return {.num_groups = each.template parameter<int>("num_groups"),
          .eps = each.template parameter<double>("eps")};
}

sequence_mask_params sequence_mask_params_in(const auto& each) {
  return {.use_sequence_length = each.template parameter<bool>("use_sequence_length"),
          .value = each.template parameter<double>("value"),
          .axis = each.template parameter<int>("axis")};
}

conv_params conv_params_in(const auto& each) {
  return {.stride = each.pair("stride"),
          .padding = each.pair("padding"),
          .dilation = each.pair("dilation"),
          .groups = each.template parameter<int>("groups")};
}

/// Without the dilation, which PyTorch's average does not take.
pool_params pool_params_in(const auto& each) {
  return {.kernel = each.pair("kernel"),
          .stride = each.pair("stride"),
          .padding = each.pair("padding"),
          .ceil_mode = each.template parameter<bool>("ceil_mode"),
          .count_padding = each.template parameter<bool>("count_padding")};
}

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

}  // namespace weft::test
