// The definitions of ops that combine many elements into one: products, statistics and norms.
//
// A statistic is described by the shape of its result, which counts the groups on each axis:
// 1 pools the axis, its full extent keeps it, and a number between cuts it into equal runs.
#include <weft/reference/definitions.hpp>

#include <numeric>

namespace weft::detail::plain {
namespace {

using group = std::vector<double>;

constexpr auto sum_of = builtin<summary::sum>;
constexpr auto mean_of = builtin<summary::mean>;
constexpr auto variance_of = builtin<summary::variance>;

double size_of(const group& x) { return static_cast<double>(x.size()); }

double mean_square_of(group x) {
  for (double& each : x) each *= each;
  return mean_of(x);
}

double unbiased_variance_of(const group& x) {
  return variance_of(x) * size_of(x) / std::max(size_of(x) - 1, 1.0);
}

/// Which of `groups` a position of `shape` lies in.
indices group_at(indices at, const indices& shape, const indices& groups) {
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    at[axis] = at[axis] * groups[axis] / shape[axis];
  }
  return at;
}

array pooled(const array& x, const indices& groups, const group_function& statistic) {
  array result{groups, {}};
  std::vector<group> members(count_of(groups));
  for_each_position(x.shape, [&](const indices& at) {
    if (x.is_live(at)) members[result.offset(group_at(at, x.shape, groups))].push_back(x[at]);
  });
  for (const group& each : members) result.values.push_back(statistic(each));
  return result;
}

/// Each group's value at each of its positions in `x`.
array spread(const array& per_group, const array& x) {
  return tabulate(x.shape, [&](const indices& at) {
    return per_group[group_at(at, x.shape, per_group.shape)];
  });
}

/// `y`, with zeros where `x` has padding.
array zero_padded(const array& y, const array& x) {
  return tabulate(x.shape, [&](const indices& at) { return x.is_live(at) ? y[at] : 0; });
}

/// `x / sqrt(square)`, where a constant group gives 0 even with no epsilon.
double over_root(double x, double square) {
  return x == 0 && square == 0 ? 0 : x / std::sqrt(square);
}

array normalized(const array& x, const array& mean, const array& variance, double epsilon,
                 const array& gamma, const array& beta) {
  const auto norm = [epsilon](double value, double centre, double square, double g, double b) {
    return over_root(value - centre, square + epsilon) * g + b;
  };
  return zero_padded(map(norm, x, mean, variance, gamma, beta), x);
}

/// Normalizes each group with its own moments.
array normalized(const array& x, const indices& groups, double epsilon, const array& gamma,
                 const array& beta) {
  return normalized(x, spread(pooled(x, groups, mean_of), x),
                    spread(pooled(x, groups, variance_of), x), epsilon, gamma, beta);
}

/// Keeps the axes before `axis` and pools the rest.
indices leading(indices shape, index_t axis) {
  for (std::size_t k = axis_in(shape, axis); k < shape.size(); ++k) shape[k] = 1;
  return shape;
}

/// `count` groups on the channel axis alone. Rank 1 has a single channel.
indices only(const array& x, int axis, index_t count) {
  indices groups(x.shape.size(), 1);
  if (groups.size() > 1) groups[axis_in(groups, axis)] = count;
  return groups;
}

indices channels(const array& x, int axis) {
  return only(x, axis, x.shape.size() > 1 ? x.shape[axis_in(x.shape, axis)] : 1);
}

indices channel_groups(const array& x, const group_norm_params& parameters) {
  indices groups = leading(x.shape, parameters.batch_axes);
  groups[axis_in(groups, parameters.axis)] = parameters.num_groups;
  return groups;
}

/// One number, or one for each channel or group of channels, at each position of `x`.
array per_channel(const array& entries, const array& x, int axis) {
  return spread({only(x, axis, std::ssize(entries.values)), entries.values}, x);
}

array running(const batch_norm_params& parameters, const array& x, const array& old,
              const group_function& statistic) {
  const auto each_channel = [&](const group_function& of) {
    return flattened({pooled(x, channels(x, parameters.axis), of)});
  };
  const auto blend = [&](double count, double before, double batch) {
    return count == 0 ? before : parameters.momentum * before + (1 - parameters.momentum) * batch;
  };
  return map(blend, each_channel(size_of), old, each_channel(statistic));
}

}  // namespace

array reduced(const array& x, const indices& axes, const indices& shape, const group_function& of) {
  indices groups = x.shape;
  for (const index_t axis : axes) groups[axis_in(groups, axis)] = 1;
  return {shape, pooled(x, groups, of).values};
}

double log_sum_exp(const std::vector<double>& x) {
  const double largest = builtin<summary::max>(x);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double each : x) sum += std::exp(each - largest);
  return largest + std::log(sum);
}

array best_positions(const array& x, const indices& axes, const indices& shape, bool largest) {
  array groups{x.shape, {}};
  array members{indices(x.shape.size(), 1), {}};
  for (const index_t asked : axes) {
    const std::size_t axis = axis_in(x.shape, asked);
    std::swap(groups.shape[axis], members.shape[axis]);
  }
  array positions{shape, group(count_of(shape), -1)};
  group records(count_of(shape));
  for_each_position(x.shape, [&](const indices& at) {
    double& record = records[groups.offset(at)];
    double& position = positions.values[groups.offset(at)];
    const bool wins = !std::isnan(record) && !(largest ? x[at] <= record : x[at] >= record);
    if (!x.is_live(at) || (position >= 0 && !wins)) return;
    record = x[at];
    position = static_cast<double>(members.offset(at));
  });
  return positions;
}

array define(const cross_entropy_op& op, const outcome&, const array& logits, const array& labels) {
  const array logarithms = define(log_softmax_op{}, {}, logits);
  return tabulate(labels.shape, [&](const indices& row) {
    const auto label = static_cast<index_t>(labels[row]);
    indices at = row;
    at.push_back(0);
    if (label == op.parameters.ignore_index || !logits.is_live(at)) return 0.0;
    if (label < 0 || label >= logits.shape.back())
      fail(op.name, "index ", label, " is outside [0, ", logits.shape.back(), ")");
    at.back() = label;
    return 0 - logarithms[at];
  });
}

array summed_products(const subscripts& names, const std::vector<array>& operands,
                      const indices& shape) {
  letters all;
  letter_extents extents;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    all = all + names.operands[k];
    extents.take(names.operands[k], operands[k].shape);
  }
  array result{shape, group(count_of(shape))};
  for_each_position(to_indices(extents[all]), [&](const indices& at) {
    const auto seen_by = [&](const letters& own) {
      indices position;
      for (const char letter : own)
        position.push_back(at.begin()[std::ranges::find(all, letter) - all.begin()]);
      return position;
    };
    double product = 1;
    for (std::size_t k = 0; k < operands.size(); ++k)
      product *= operands[k][seen_by(names.operands[k])];
    result.values[result.offset(seen_by(names.result))] += product;
  });
  return result;
}

array define(const gemm2_op& op, const outcome& result, const array& a, const array& b) {
  const gemm2_params& parameters = op.parameters;
  const std::size_t rows = axis_in(result.shape, parameters.axis);
  const std::size_t columns = result.shape.size() - 1;
  const std::size_t a_rows = rows - (result.shape.size() - a.shape.size());
  const index_t terms = parameters.transpose_a ? a.shape[a_rows] : a.shape.back();
  return tabulate(result.shape, [&](const indices& at) {
    indices in_a = at;
    indices in_b = at;
    if (parameters.transpose_a) in_a[columns] = at[rows];
    if (parameters.transpose_b) in_b[rows] = at[columns];
    double sum = 0;
    for (index_t k = 0; k < terms; ++k) {
      in_a[parameters.transpose_a ? rows : columns] = k;
      in_b[parameters.transpose_b ? columns : rows] = k;
      if (a.is_live(in_a) && b.is_live(in_b)) sum += a[in_a] * b[in_b];
    }
    return parameters.alpha * sum;
  });
}

array define(const log_softmax_op& op, const outcome&, const array& x) {
  indices groups = x.shape;
  groups[axis_in(groups, op.parameters.axis)] = 1;
  array shifted = map(std::minus{}, x, pooled(x, groups, builtin<summary::max>));
  shifted.padding = x.padding;
  const array log_sums = pooled(shifted, groups, [](group powers) {
    for (double& each : powers) each = std::exp(each);
    return std::log(sum_of(powers));
  });
  return zero_padded(map(std::minus{}, shifted, log_sums), x);
}

array define(const softmax_op& op, const outcome& result, const array& x) {
  const array logarithms = define(log_softmax_op{op.parameters}, result, x);
  return zero_padded(map([](double each) { return std::exp(each); }, logarithms), x);
}

array define(const rms_norm_op& op, const outcome&, const array& x, const array& gamma) {
  const array zero{{}, {0}};
  const array squares = pooled(x, leading(x.shape, op.parameters.axis), mean_square_of);
  return normalized(x, zero, squares, op.parameters.eps, gamma, zero);
}

array define(const layer_norm_op& op, const outcome&, const array& x, const array& gamma,
             const array& beta) {
  return normalized(x, leading(x.shape, op.parameters.axis), op.parameters.eps, gamma, beta);
}

array define(const group_norm_op& op, const outcome&, const array& x, const array& gamma,
             const array& beta) {
  const int axis = op.parameters.axis;
  return normalized(x, channel_groups(x, op.parameters), op.parameters.eps,
                    per_channel(gamma, x, axis), per_channel(beta, x, axis));
}

array define(const group_moment_op<false>& op, const outcome& result, const array& x) {
  return {result.shape, pooled(x, channel_groups(x, op.parameters), mean_of).values};
}

array define(const group_moment_op<true>& op, const outcome& result, const array& x) {
  const auto deviation = [&](const group& each) {
    return std::sqrt(variance_of(each) + op.parameters.eps);
  };
  return {result.shape, pooled(x, channel_groups(x, op.parameters), deviation).values};
}

array define(const batch_norm_op& op, const outcome&, const array& x, const array& scale,
             const array& bias, const array& mean, const array& variance) {
  const int axis = op.parameters.axis;
  return normalized(x, per_channel(mean, x, axis), per_channel(variance, x, axis),
                    op.parameters.epsilon, per_channel(scale, x, axis), per_channel(bias, x, axis));
}

array define(const batch_norm_training_op& op, const outcome&, const array& x, const array& scale,
             const array& bias) {
  const int axis = op.parameters.axis;
  return normalized(x, channels(x, axis), op.parameters.epsilon, per_channel(scale, x, axis),
                    per_channel(bias, x, axis));
}

array define(const running_statistic_op<false>& op, const outcome&, const array& x,
             const array& old) {
  return running(op.parameters, x, old, mean_of);
}

array define(const running_statistic_op<true>& op, const outcome&, const array& x,
             const array& old) {
  if (op.parameters.unbiased) return running(op.parameters, x, old, unbiased_variance_of);
  return running(op.parameters, x, old, variance_of);
}

array flattened(const std::vector<array>& arrays) {
  std::vector<double> all;
  for (const array& each : arrays) all.insert(all.end(), each.values.begin(), each.values.end());
  return {{std::ssize(all)}, std::move(all)};
}

array total(const multi_all_finite_op& op, const array& all) {
  if (!op.parameters.init_output) fail(op.name, "init_output = false needs a destination");
  const auto is_finite = [](double each) { return std::isfinite(each); };
  return {{}, {std::ranges::all_of(all.values, is_finite) ? 1.0 : 0.0}};
}

array total(const global_norm_op&, const array& all) {
  const group& x = all.values;
  return {{}, {std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0))}};
}

}  // namespace weft::detail::plain
