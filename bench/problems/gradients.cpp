// The data and the reference of each forward and backward pass.
#include "problems/gradients.hpp"

#include <numeric>

namespace bench {
namespace {

using exact = std::vector<double>;

index_t count_of(const extents& shape) {
  return std::reduce(shape.begin(), shape.end(), index_t{1}, std::multiplies());
}

exact zeros(index_t count) { return exact(static_cast<std::size_t>(count)); }

constexpr noise direction{77};

/// `a * b + bias` for a `b` of `columns`, with the bias left out if it is empty.
exact multiply(const exact& a, const exact& b, index_t columns, const exact& bias = {}) {
  const index_t depth = std::ssize(b) / columns, rows = std::ssize(a) / depth;
  exact c = zeros(rows * columns);
  for (index_t i = 0; i < rows; ++i) {
    double* row = c.data() + i * columns;
    std::ranges::copy(bias, row);
    for (index_t j = 0; j < depth; ++j) {
      const double factor = a.begin()[i * depth + j];
      for (index_t n = 0; n < columns; ++n) row[n] += factor * b.begin()[j * columns + n];
    }
  }
  return c;
}

exact normalize(exact x, const norm_layout& layout, const exact& gamma, const exact& beta) {
  const index_t positions = layout.positions, width = layout.width();
  const auto count = static_cast<double>(width * positions);
  for (index_t group = 0; group < layout.samples * layout.groups; ++group) {
    double* sample = x.data() + group / layout.groups * layout.channels * positions;
    const auto visit = [&](const auto& function) {
      for (index_t i = 0; i < width * positions; ++i) {
        const index_t c = group % layout.groups * width + i % width, p = i / width;
        function(sample[layout.channels_last ? p * layout.channels + c : c * positions + p], c);
      }
    };
    double mean = 0, variance = 0;
    visit([&](double value, index_t) { mean += value / count; });
    visit([&](double value, index_t) { variance += (value - mean) * (value - mean) / count; });
    visit([&](double& value, index_t c) {
      value = (value - mean) / std::sqrt(variance + norm_problem::eps) * gamma.begin()[c] +
              beta.begin()[c];
    });
  }
  return x;
}

extents image_shape(const norm_silu::spec& s) {
  return s.channels_last ? extents{s.batch, s.side, s.side, s.channels}
                         : extents{s.batch, s.channels, s.side, s.side};
}

}  // namespace

backward_problem::operand::operand(extents dimensions, const noise& values)
    : shape(std::move(dimensions)), value(count_of(shape), values), gradient(value.size()) {}

backward_problem::backward_problem(extents result)
    : shape(std::move(result)), y(count_of(shape)), dy(y.size(), {21}) {}

void backward_problem::work_out_answers() {
  constexpr double step = 1e-7;
  std::vector<exact> values;
  for (const operand& each : operands)
    values.emplace_back(each.value.data(), each.value.data() + each.value.size());
  exact_y_ = forward(values);
  for (exact& moved : values) {
    const exact before = moved;
    for (index_t i = 0; i < std::ssize(moved); ++i) moved.begin()[i] += step * direction(i);
    const exact after = forward(values);
    moved = before;
    double slope = 0;
    for (index_t i = 0; i < y.size(); ++i)
      slope += (after.begin()[i] - exact_y_.begin()[i]) / step * dy[i];
    slopes_.push_back(slope);
  }
}

void backward_problem::check(const action& run) {
  constexpr double tolerance = 512 * std::numeric_limits<float>::epsilon();
  constexpr float unwritten = std::numeric_limits<float>::quiet_NaN();
  if (slopes_.empty()) work_out_answers();
  std::fill_n(y.data(), y.size(), unwritten);
  for (operand& each : operands) std::fill_n(each.gradient.data(), each.gradient.size(), unwritten);
  run();
  for (index_t i = 0; i < y.size(); ++i)
    require_close("y", i, y[i], {exact_y_.begin()[i]}, tolerance);

  // An error anywhere moves the slope by about its own length, so it is held against the
  // gradient's.
  for (index_t which = 0; which < std::ssize(operands); ++which) {
    const buffer<float>& gradient = operands.begin()[which].gradient;
    double slope = 0, squares = 0;
    for (index_t i = 0; i < gradient.size(); ++i) {
      slope += gradient[i] * direction(i);
      squares += double{gradient[i]} * gradient[i];
    }
    require_close("slope", which, slope, {slopes_.begin()[which], std::sqrt(squares)}, tolerance);
  }
}

token_norm_backward::token_norm_backward(const spec& s)
    : backward_problem({s.batch, s.steps, s.channels}),
      sequences(s.batch, s.steps, s.padded),
      x(add({s.batch, s.steps, s.inputs}, {1})),
      w(add({s.inputs, s.channels}, weight_noise(s.inputs))),
      gamma(add({s.channels}, {11, 0.5, 1})),
      beta(add({s.channels}, {12})) {
  mask = &sequences;
  groups = s.groups;
}

exact token_norm_backward::forward(const std::vector<exact>& values) const {
  const norm_layout layout{shape[0] * shape[1], shape[2], 1, groups};
  exact result =
      normalize(multiply(values[0], values[1], layout.channels), layout, values[2], values[3]);
  for (index_t i = 0; i < y.size(); ++i) {
    if (!sequences.live(i / layout.channels)) result.begin()[i] = 0;
  }
  return result;
}

mlp_backward::mlp_backward(const spec& s)
    : backward_problem({s.rows, s.width}),
      size(s),
      x(add(shape, {1})),
      up(add({s.width, s.hidden}, weight_noise(s.width))),
      up_bias(add({s.hidden}, {2})),
      down(add({s.hidden, s.width}, weight_noise(s.hidden))),
      down_bias(add({s.width}, {3})) {}

exact mlp_backward::forward(const std::vector<exact>& values) const {
  exact hidden = multiply(values[0], values[1], size.hidden, values[2]);
  for (double& h : hidden) h *= (1 + std::erf(h / std::numbers::sqrt2)) / 2;
  return multiply(hidden, values[3], size.width, values[4]);
}

norm_silu_backward::norm_silu_backward(const spec& s)
    : backward_problem(image_shape(s)),
      layout{s.batch, s.channels, s.side * s.side, s.groups, s.channels_last},
      x(add(shape, {1, 3, 0.5})),
      gamma(add({s.channels}, {11, 0.5, 1})),
      beta(add({s.channels}, {12})) {
  groups = s.groups;
}

exact norm_silu_backward::forward(const std::vector<exact>& values) const {
  exact result = normalize(values[0], layout, values[1], values[2]);
  for (double& value : result) value /= 1 + std::exp(-value);
  return result;
}

attention_backward::attention_backward(const spec& s)
    : backward_problem({s.batch, s.heads, s.steps, s.depth}),
      size(s),
      scale(1 / std::sqrt(static_cast<double>(s.depth))),
      sequences(s.batch, s.steps, true),
      q(add(shape, {1, 2})),
      k(add(shape, {2, 2})),
      v(add(shape, {3})) {
  mask = &sequences;
}

exact attention_backward::forward(const std::vector<exact>& values) const {
  const auto [batch, heads, steps, depth] = size;
  exact result = zeros(y.size());
  for (index_t row = 0; row < batch * heads * steps; ++row) {
    if (row % steps >= sequences.lengths[row / steps / heads]) continue;
    const double* query = values[0].data() + row * depth;
    double* out = result.data() + row * depth;
    double total = 0;
    for (index_t key = row - row % steps; key <= row; ++key) {
      const double weight = std::exp(
          scale * std::inner_product(query, query + depth, values[1].data() + key * depth, 0.0));
      total += weight;
      for (index_t j = 0; j < depth; ++j) out[j] += weight * values[2].begin()[key * depth + j];
    }
    for (index_t j = 0; j < depth; ++j) out[j] /= total;
  }
  return result;
}

}  // namespace bench
