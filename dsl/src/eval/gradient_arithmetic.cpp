// Fits, adds and screens gradients, with loops that the library compiles once.
#include <weft/eval/eval.hpp>

#include "eval/gradient_arithmetic.hpp"
#include "ir/limits.hpp"
#include "stages/check.hpp"

namespace weft::detail {
namespace {

template <class T, class /*Operand*/>
using free_input = input<T, varying::freely>;

template <class Op, class T, class... Operands>
operand applied_in(builder& into, const Operands&... operands) {
  using pattern = real_work<Op, T, free_input<T, Operands>...>;
  const auto& inputs = kept(into, [&] { return std::array{operands...}; });
  loop_result& result =
      kept(into, [&] { return loop_result{Op::name, &pattern_id<pattern>, inputs, dtype_of<T>}; });
  if (const operand* known = find_stored(into, result)) return *known;
  add_loop(into, kernel_of<loop_of<apart, pattern>>(target_of(into)), inputs[0].shape,
           {&result, 1});
  return result.value;
}

/// An elementwise op of operands of one shape, all float or all double.
template <class Op>
operand apply_op(builder& into, const operand& first, const auto&... rest) {
  return first.type == dtype::float32 ? applied_in<Op, float>(into, first, operand(rest)...)
                                      : applied_in<Op, double>(into, first, operand(rest)...);
}

padded_operand with_shape(builder& into, const padded_operand& g, const dims& shape) {
  const int extra = g.rank() - shape.rank();
  grouping groups{dims(g.rank(), 1)};
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (g.shape[axis] != 1 && (axis < extra || shape[axis - extra] == 1))
      groups.widths[axis] = grouping::whole;
  }
  operand sum = g;
  if (groups.widths != dims(g.rank(), 1))
    sum = add_sum(into, g, groups, statistic_for(target_of(into), summary::sum, g.type));
  while (sum.rank() > shape.rank()) sum = picked(sum, 0, 0);

  padded_operand result = broadcast(sum, shape);
  const auto stays = [&](int axis) {
    return axis >= extra && g.shape[axis] == shape[axis - extra];
  };
  for (limit end : g.padding) {
    if (!stays(end.axis) || (end.batch_axis >= 0 && !stays(end.batch_axis))) continue;
    end.axis -= extra;
    end.batch_axis -= end.batch_axis >= 0 ? extra : 0;
    result.padding.push_back(end);
  }
  return result;
}

/// A limit past which both `end` and one of `others` have padding.
std::optional<limit> shared_with(builder& into, const limit& end, const per_axis<limit>& others) {
  if (std::ranges::count(others, end) > 0) return end;
  for (const limit& other : others) {
    if (const std::optional<limit> both = covering(end, other)) return both;
  }
  for (const limit& other : others) {
    if (other.axis == end.axis && other.batch_axis == end.batch_axis && other.rising_run == 0 &&
        end.rising_run == 0)
      return add_longer(into, end, other);
  }
  return std::nullopt;
}

}  // namespace

operand zeros_for(builder& into, const operand& x) {
  return zeros_of(into, compute_type(x.type), x.shape);
}

padded_operand fitted(builder& into, padded_operand g, const operand& x) {
  const auto is_spread = [](const axis_map& map) { return map.divisor > 1; };
  if (std::ranges::any_of(g.map, is_spread))
    static_cast<operand&>(g) = apply_op<add_op>(into, g, zeros_for(into, g));
  return with_shape(into, add_conversion(into, g, compute_type(x.type)), x.shape);
}

padded_operand summed(builder& into, const padded_operand& a, const padded_operand& b) {
  padded_operand sum = apply_op<add_op>(into, a, b);
  for (const limit& end : a.padding) {
    const std::optional<limit> both = shared_with(into, end, b.padding);
    if (both && std::ranges::count(sum.padding, *both) == 0) sum.padding.push_back(*both);
  }
  if (sum.padding.rank() > 0) static_cast<operand&>(sum) = add_mask(into, sum, 0);
  return sum;
}

operand magnitudes(builder& into, const operand& g) { return apply_op<abs_op>(into, g); }

padded_operand finite_beyond(builder& into, padded_operand x, const operand& reach) {
  const dtype stored = x.type;
  static_cast<operand&>(x) = apply_op<screen_op>(
      into, add_conversion(into, x, compute_type(stored)), fitted(into, reach, x));
  return add_conversion(into, x, stored);
}

}  // namespace weft::detail
