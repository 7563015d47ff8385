// Runs batch_norm on registers. Any rank folds to [samples, channels, rest], so float and double
// each need one instantiation.
#include <weft/eval/eval.hpp>
#include <weft/eval/register_ops.hpp>
#include <weft/ops/norms/batch_norm.hpp>

namespace weft {
namespace {

template <class... Pieces>
[[noreturn]] void refuse(const std::string& name, const Pieces&... pieces) {
  detail::fail("batch_normalization_op", "register ", detail::in_quotes(name), " ", pieces...);
}

/// The type in which a register is read: double, or float for the narrower real types.
dtype real_type_of(const registers& inputs, const std::string& name) {
  const dtype type = inputs.at(name).dtype();
  if (!visit_dtype(type, []<class T>(T) { return real_element<T>; })) {
    refuse(name, "holds ", name_of(type), ", not a real type");
  }
  return detail::compute_type(type);
}

shape_t<3> folded(std::span<const index_t> shape) {
  if (shape.size() == 1) return {1, 1, shape[0]};
  return {shape[0], shape[1], detail::volume(shape.subspan(2))};
}

template <class T>
tensor_view<const T, 1> parameter(const registers& inputs, const std::string& name,
                                  index_t channels) {
  const any_tensor& values = inputs.at(name);
  if (real_type_of(inputs, name) != dtype_of<T>) {
    refuse(name, "holds ", name_of(values.dtype()), ", but the data is read as ",
           name_of(dtype_of<T>));
  }
  if (values.rank() > 1 || (values.size() != 1 && values.size() != channels)) {
    refuse(name, "has shape ", values.shape(), ", which does not broadcast to [", channels, "]");
  }
  return values.converted(dtype_of<T>).reshaped(shape_t<1>{values.size()}).template as<T, 1>();
}

template <class T>
any_tensor normalize(const batch_normalization_op& op, const registers& inputs) {
  const any_tensor& data = inputs.at(op.data);
  if (data.rank() == 0) refuse(op.data, "has rank 0, but the data needs an axis");
  const shape_t<3> shape = folded(data.shape());
  const auto scale = parameter<T>(inputs, op.scale, shape[1]);
  const auto bias = parameter<T>(inputs, op.bias, shape[1]);
  const auto mean = parameter<T>(inputs, op.mean, shape[1]);
  const auto variance = parameter<T>(inputs, op.variance, shape[1]);

  const auto x = data.converted(dtype_of<T>).reshaped(shape).template as<T, 3>();
  const any_tensor y = batch_norm(x, scale, bias, mean, variance, {.epsilon = op.epsilon});
  return y.converted(data.dtype()).reshaped(data.shape());
}

}  // namespace

result<registers> batch_normalization_op::apply(const registers& inputs) const {
  const auto pipeline = [this](const registers& map) {
    return real_type_of(map, data) == dtype::float64 ? normalize<double>(*this, map)
                                                     : normalize<float>(*this, map);
  };
  return as_op(output, pipeline).apply(inputs);
}

}  // namespace weft
