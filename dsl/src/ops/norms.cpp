// Checks the parameters of the norms, and says which elements each one pools.
#include <weft/ops/norms/batch_norm.hpp>
#include <weft/ops/norms/group_norm.hpp>
#include <weft/ops/norms/layer_norm.hpp>

#include <cmath>

namespace weft::detail {

void check_epsilon(std::string_view who, double epsilon) {
  if (epsilon < 0 || std::isnan(epsilon))
    fail(who, "eps is ", epsilon, "; epsilon must be 0 or more");
}

grouping channel_groups(const group_norm_params& parameters, shape_span x) {
  constexpr std::string_view who = group_norm_op::name;
  const auto [count, eps, asked_axis, batch_axes] = parameters;
  const int axis = checked_axis(who, asked_axis, x.size());
  const index_t channels = x[static_cast<std::size_t>(axis)];
  check_epsilon(who, eps);
  if (batch_axes < 0) fail(who, "batch_axes is ", batch_axes, "; it must be 0 or more");
  if (axis < batch_axes) {
    fail(who, "the channel axis ", asked_axis, " is among the ", batch_axes,
         " batch axes of shape ", x);
  }
  if (count < 1 || channels % count != 0) {
    fail(who, "num_groups is ", count, "; it must be positive and divide the ", channels,
         " channels");
  }
  grouping groups{dims(static_cast<int>(x.size()), grouping::whole)};
  std::fill_n(groups.widths.begin(), batch_axes, 1);
  if (count > 1) groups.widths[axis] = channels / count;
  return groups;
}

void check_group_affine(const group_norm_params& parameters, shape_span x, std::string_view which,
                        shape_span entries) {
  constexpr std::string_view who = group_norm_op::name;
  const index_t channels =
      x[static_cast<std::size_t>(checked_axis(who, parameters.axis, x.size()))];
  if (entries.empty() || entries[0] == channels || entries[0] == parameters.num_groups) return;
  fail(who, which, " has shape ", entries, "; it needs one entry for each of the ", channels,
       " channels or of the ", parameters.num_groups, " groups");
}

operand field_op::lower(const lowering&, const operand& fields) const {
  operand result = picked(fields, 0, static_cast<index_t>(which));
  for (int axis = 0; axis < widths.rank(); ++axis) {
    if (widths[axis] > 1) result = spread(result, axis, widths[axis]);
  }
  return result;
}

operand laid_along(const lowering& context, const operand& entries, int axis) {
  dims shape(context.shape);
  const index_t channels = std::exchange(shape[axis], volume(entries.shape));
  return spread(add_reshape(context.into, entries, shape), axis,
                channels / std::max<index_t>(shape[axis], 1));
}

channel_axis channels_of(const batch_norm_params& parameters, shape_span x,
                         std::initializer_list<shape_span> vectors) {
  constexpr std::string_view who = batch_norm_op::name;
  check_epsilon(who, parameters.epsilon);
  if (!std::isfinite(parameters.momentum)) {
    fail(who, "momentum is ", parameters.momentum, "; it must be finite");
  }
  // Rank 1 stands for shape (N, 1).
  const int axis = checked_axis(who, parameters.axis, std::max<std::size_t>(x.size(), 2));
  channel_axis result{0, 1, {dims(static_cast<int>(x.size()), grouping::whole)}};
  if (x.size() > 1) {
    result.axis = axis;
    result.channels = x[static_cast<std::size_t>(axis)];
    result.groups.widths[axis] = 1;
  }
  constexpr std::array names{"scale", "bias", "mean", "variance"};
  const auto* which = names.begin();
  for (const shape_span entries : vectors) {
    if (volume(entries) != 1 && volume(entries) != result.channels) {
      fail(who, *which, " has shape ", entries, ", which does not broadcast to the ",
           result.channels, " channels of shape ", x);
    }
    ++which;
  }
  return result;
}

grouping trailing_axes(std::string_view who, const layer_norm_params& parameters, shape_span x,
                       std::initializer_list<shape_span> weights) {
  check_epsilon(who, parameters.eps);
  const int axis = checked_axis(who, parameters.axis, x.size());
  const shape_span normalized = x.subspan(static_cast<std::size_t>(axis));
  dims target(x);
  std::fill_n(target.begin(), axis, 1);
  for (const shape_span weight : weights) {
    if (!stretches_to(weight, target)) {
      fail(who, "gamma or beta of shape ", weight, " does not broadcast to the normalized shape ",
           normalized);
    }
  }
  grouping groups{dims(static_cast<int>(x.size()), grouping::whole)};
  std::fill_n(groups.widths.begin(), axis, 1);
  return groups;
}

}  // namespace weft::detail
