// The pipeline as plain loops in double, to check weft against.
#pragma once

#include "inputs.hpp"

namespace example::plain {

using array = weft::tensor<double, 3>;
using position = weft::shape_t<3>;

template <class Visit>
void for_each(array& y, const Visit& visit) {
  for (index_t i = 0; i < y.shape()[0]; ++i) {
    for (index_t j = 0; j < y.shape()[1]; ++j) {
      for (index_t k = 0; k < y.shape()[2]; ++k) visit(position{i, j, k}, y(i, j, k));
    }
  }
}

inline void multiply(array& y, const inputs& in, const weft::gemm2_params& p) {
  const auto entry = [](const auto& m, bool transposed, index_t b, index_t row, index_t column) {
    if (m.shape()[0] == 1) b = 0;
    return double{transposed ? m(b, column, row) : m(b, row, column)};
  };
  const index_t depth = in.x.shape()[p.transpose_a ? 1 : 2];
  for_each(y, [&](const position& at, double& value) {
    double sum = 0;
    for (index_t k = 0; k < depth; ++k) {
      sum +=
          entry(in.x, p.transpose_a, at[0], at[1], k) * entry(in.w, p.transpose_b, at[0], k, at[2]);
    }
    value = p.alpha * sum;
  });
}

inline void normalize(array& y, const inputs& in, const weft::group_norm_params& p) {
  if (y.size() == 0) return;
  const std::size_t axis = axis_index(p.axis);
  const index_t channels = y.shape()[axis];
  const auto group_of = [&](const position& at) {
    const index_t sample = p.batch_axes == 0   ? 0
                           : p.batch_axes == 1 ? at[0]
                                               : at[0] * y.shape()[1] + at[1];
    return sample * p.num_groups + at[axis] * p.num_groups / channels;
  };
  const index_t groups = group_of({y.shape()[0] - 1, y.shape()[1] - 1, y.shape()[2] - 1}) + 1;
  const double count = static_cast<double>(y.size()) / static_cast<double>(groups);

  weft::tensor<double, 1> mean({groups}), variance({groups});
  for_each(y, [&](const position& at, double value) { mean(group_of(at)) += value / count; });
  for_each(y, [&](const position& at, double& value) {
    value -= mean(group_of(at));
    variance(group_of(at)) += value * value / count;
  });
  for_each(y, [&](const position& at, double& value) {
    const auto entry = [&](const auto& v) { return v(at[axis] * v.size() / channels); };
    value = value / std::sqrt(variance(group_of(at)) + p.eps) * entry(in.gamma) + entry(in.beta);
  });
}

inline void mask(array& y, const inputs& in, const weft::sequence_mask_params& p) {
  for_each(y, [&](const position& at, double& value) {
    const double length = std::trunc(in.lengths(at[sample_axis(p.axis)]));
    if (static_cast<double>(at[axis_index(p.axis)]) >= length) value = static_cast<float>(p.value);
  });
}

/// Needs operands and parameters that weft has accepted, and the shape of the result.
inline array pipeline(const inputs& in, const settings& given, const position& shape) {
  array y(shape);
  multiply(y, in, given.product);
  normalize(y, in, given.norm);
  mask(y, in, given.mask);
  return y;
}

}  // namespace example::plain
