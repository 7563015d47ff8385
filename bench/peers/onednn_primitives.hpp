// oneDNN's primitives as prepared jobs, hiding the differences between versions 2 and 3.
#pragma once

#include "harness/suite.hpp"
#include "problems/product.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <map>

#define BENCH_ONEDNN_HAS_GROUP_NORM (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 303)

namespace bench::onednn {

using dims = dnnl::memory::dims;
using arguments = std::map<int, dnnl::memory>;

const dnnl::engine& engine();

/// Floats in the caller's memory, row-major unless strides are given.
dnnl::memory wrap(const float* data, const dims& shape, dims strides = {});

/// The same shape, in whatever layout a primitive likes best.
dnnl::memory::desc any_layout(const dnnl::memory& values);

/// A copy in another layout.
dnnl::memory repack(dnnl::memory values, const dnnl::memory::desc& layout);

/// What a primitive does to its result before storing it.
struct epilogue {
  epilogue& apply(dnnl::algorithm function, float alpha = 0);
  epilogue& add(const dnnl::memory& operand);
  dnnl::primitive_attr attributes() const;

  dnnl::post_ops ops;
  arguments operands;
};

/// Builds a primitive descriptor from what version 2 passes through a separate `desc`.
template <class Primitive, class... Parts>
typename Primitive::primitive_desc describe(const epilogue& after, const Parts&... parts) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine(), parts..., after.attributes()};
#else
  return {typename Primitive::desc(parts...), after.attributes(), engine()};
#endif
}

/// A primitive with its arguments and its own scratchpad, so that threads can each run one.
class call {
 public:
  call(const dnnl::primitive_desc& description, arguments operands, const epilogue& after = {});

  void operator()() const;

  /// Points a matmul at other matrices of the same shape.
  void retarget(const product<float>& p) const;

  operator job() const { return {*this, implementation_}; }

 private:
  dnnl::primitive primitive_;
  dnnl::stream stream_;
  arguments operands_;
  std::vector<dnnl_exec_arg_t> list_;  // The C++ interface would rebuild this in every call.
  std::string implementation_;
};

/// The product, on as many threads as OpenMP is set to. Constant weights are packed now.
call matmul(const product<float>& p, const epilogue& after = {}, const float* bias = nullptr);

/// oneDNN fixes a primitive's thread count when it is made, from OpenMP's setting.
template <class Problem>
entry<Problem> enter(const char* name, job (*prepare)(Problem&, int)) {
  return {name, [prepare](Problem& p, int threads) {
            omp_set_num_threads(threads);
            return prepare(p, threads);
          }};
}

}  // namespace bench::onednn
