// Memory descriptions, post-ops and matmul.
#include "peers/onednn_primitives.hpp"

namespace bench::onednn {
namespace {

constexpr auto f32 = dnnl::memory::data_type::f32;

dims shape_of(const dnnl::memory& values) {
#if DNNL_VERSION_MAJOR >= 3
  return values.get_desc().get_dims();
#else
  return values.get_desc().dims();
#endif
}

/// Without a batch the rank is 2, which more of oneDNN's kernels accept.
dnnl::memory matrices(const float* data, index_t batch, bool shared, index_t rows, index_t columns,
                      bool transposed) {
  const index_t down = transposed ? 1 : columns, across = transposed ? rows : 1;
  if (batch == 1) return wrap(data, {rows, columns}, {down, across});
  return wrap(data, {shared ? 1 : batch, rows, columns}, {rows * columns, down, across});
}

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory wrap(const float* data, const dims& shape, dims strides) {
  if (strides.empty()) {
    strides.assign(shape.size(), 1);
    for (std::size_t i = shape.size() - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
  }
  return {{shape, f32, strides}, engine(), const_cast<float*>(data)};
}

dnnl::memory::desc any_layout(const dnnl::memory& values) {
  return {shape_of(values), f32, dnnl::memory::format_tag::any};
}

dnnl::memory repack(dnnl::memory values, const dnnl::memory::desc& layout) {
  dnnl::memory packed(layout, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(values, packed).execute(stream, values, packed);
  stream.wait();
  return packed;
}

epilogue& epilogue::apply(dnnl::algorithm function, float alpha) {
#if DNNL_VERSION_MAJOR >= 3
  ops.append_eltwise(function, alpha, 0);
#else
  ops.append_eltwise(1, function, alpha, 0);
#endif
  return *this;
}

epilogue& epilogue::add(const dnnl::memory& operand) {
  operands[DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops.len()) | DNNL_ARG_SRC_1] = operand;
  ops.append_binary(dnnl::algorithm::binary_add, operand.get_desc());
  return *this;
}

dnnl::primitive_attr epilogue::attributes() const {
  dnnl::primitive_attr result;
  result.set_post_ops(ops);
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

call::call(const dnnl::primitive_desc& description, arguments operands, const epilogue& after)
    : primitive_(description),
      stream_(engine()),
      operands_(std::move(operands)),
      implementation_(description.impl_info_str()) {
  operands_.insert(after.operands.begin(), after.operands.end());
  operands_[DNNL_ARG_SCRATCHPAD] = dnnl::memory(description.scratchpad_desc(), engine());
  for (const auto& [role, memory] : operands_) list_.push_back({role, memory.get()});
}

void call::operator()() const {
  // With OpenMP a CPU stream is synchronous, so there is nothing to wait for.
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                                 static_cast<int>(list_.size()), list_.data()),
                          "oneDNN could not run a primitive");
}

void call::retarget(const product<float>& p) const {
  operands_.at(DNNL_ARG_SRC).set_data_handle(const_cast<float*>(p.a));
  operands_.at(DNNL_ARG_WEIGHTS).set_data_handle(const_cast<float*>(p.b));
  operands_.at(DNNL_ARG_DST).set_data_handle(p.c);
}

call matmul(const product<float>& p, const epilogue& after, const float* bias) {
  const dnnl::memory a = matrices(p.a, p.batch, p.shared_a, p.m, p.k, p.transpose_a);
  const dnnl::memory b = matrices(p.b, p.batch, p.shared_b, p.k, p.n, p.transpose_b);
  const dnnl::memory c = matrices(p.c, p.batch, false, p.m, p.n, false);
  arguments operands{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  if (bias) operands[DNNL_ARG_BIAS] = matrices(bias, p.batch, true, 1, p.n, false);

  const auto description = describe<dnnl::matmul>(
      after, a.get_desc(), p.constant_b ? any_layout(b) : b.get_desc(),
      bias ? operands[DNNL_ARG_BIAS].get_desc() : dnnl::memory::desc(), c.get_desc());
  if (p.constant_b) operands[DNNL_ARG_WEIGHTS] = repack(b, description.weights_desc());
  return {description, operands, after};
}

}  // namespace bench::onednn
