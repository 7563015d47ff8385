// Ops that name their inputs and outputs: each turns one map of registers into the next.
#pragma once

#include <weft/tensor/registers.hpp>
#include <weft/tensor/result.hpp>

#include <functional>
#include <string>
#include <tuple>
#include <vector>

namespace weft {

/// `apply` returns the map with the op's outputs added, or says why it cannot.
template <class Op>
concept register_op = requires(const Op& op, const registers& inputs) {
  { op.apply(inputs) } -> std::same_as<result<registers>>;
};

/// Inference batch norm over axis 1 of `data`; rank 1 means one channel. The strings are register
/// names. Parameters have shape [C], [1] or []. The tensors are either all double, or any mix of
/// float and the half formats. The output has the type and the shape of `data`.
struct batch_normalization_op {
  std::string data;
  std::string scale;
  std::string bias;
  std::string mean;
  std::string variance;
  double epsilon = 1e-5;
  double momentum = 0.9;  ///< Carried for model formats that store it; inference does not use it
  std::string output;

  /// Fails for a missing register, a wrong type or shape, a bad epsilon or a taken output name.
  result<registers> apply(const registers& inputs) const;
};

/// Any copyable register op, behind one type.
class any_op {
 public:
  template <class Op>
    requires(!std::same_as<Op, any_op>) && register_op<Op>
  any_op(Op op) : apply_([op = std::move(op)](const registers& in) { return op.apply(in); }) {}

  result<registers> apply(const registers& inputs) const { return apply_(inputs); }

 private:
  std::function<result<registers>(const registers&)> apply_;
};

namespace detail {

/// Stores what `compute` returns under `outputs`, and turns a `weft::error` into a failure.
struct pipeline_op {
  std::vector<std::string> outputs;
  std::function<std::vector<any_tensor>(const registers&)> compute;

  result<registers> apply(const registers& inputs) const;
};

template <class F>
using pipeline_result = std::invoke_result_t<const F&, const registers&>;

}  // namespace detail

/// Wraps `pipeline`, a function from registers to an expression or a tensor, as an op that stores
/// the value under `output`. A `weft::error` becomes the op's failure; other exceptions pass.
template <std::convertible_to<std::string_view> Name, class F>
  requires std::convertible_to<detail::pipeline_result<F>, any_tensor>
any_op as_op(const Name& output, F pipeline) {
  return detail::pipeline_op{{std::string(output)},
                             [pipeline = std::move(pipeline)](const registers& inputs) {
                               return std::vector<any_tensor>(1, pipeline(inputs));
                             }};
}

/// The same for a function that returns a tuple, as `eval` does for an op with several results.
template <std::size_t Count, class F>
  requires(std::tuple_size<detail::pipeline_result<F>>::value == Count)
any_op as_op(const std::string (&outputs)[Count], F pipeline) {
  const auto collect = []<class... Values>(Values&&... values) {
    return std::vector<any_tensor>{any_tensor(std::forward<Values>(values))...};
  };
  return detail::pipeline_op{{outputs, outputs + Count},
                             [collect, pipeline = std::move(pipeline)](const registers& inputs) {
                               return std::apply(collect, pipeline(inputs));
                             }};
}

/// An op that applies `ops` in turn, each to the map of the one before, up to the first failure.
any_op chain(std::vector<any_op> ops);

template <register_op... Ops>
any_op chain(Ops... ops) {
  return weft::chain(std::vector<any_op>{any_op(std::move(ops))...});
}

}  // namespace weft
