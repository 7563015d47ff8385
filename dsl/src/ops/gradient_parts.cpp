// Lowers the ops that gradient rules are spelled in.
#include <weft/ops/gradient/parts.hpp>

#include "ir/limits.hpp"

#include <numeric>

namespace weft::detail {
namespace {

bool rises(const limit& end) { return end.rising_run > 0; }

/// Adds a limit, unless it is there or would be a second diagonal.
bool include(per_axis<limit>& ends, const limit& added) {
  const auto excludes = [&](const limit& known) {
    return known == added || (rises(known) && rises(added));
  };
  if (std::ranges::any_of(ends, excludes) || std::cmp_equal(ends.rank(), max_rank)) return false;
  ends.push_back(added);
  return true;
}

operand zeros_along(builder& into, const operand& x, int axis, index_t count) {
  dims shape = x.shape;
  shape[axis] = count;
  return zeros_of(into, x.type, shape);
}

/// `count` indices of `x` from `first` on, with zeros where it has none.
operand stretch_of(builder& into, const operand& x, int axis, index_t first, index_t count) {
  const index_t low = std::clamp<index_t>(-first, 0, count);
  const index_t high = std::clamp(x.shape[axis] - first, low, count);
  const operand inside = sliced(x, axis, first + low, high - low, 1);
  if (high - low == count) return inside;
  return add_concat(
      into,
      std::array{zeros_along(into, x, axis, low), inside, zeros_along(into, x, axis, count - high)},
      axis);
}

/// `x` with `step - 1` zeros after each element.
operand dilated(builder& into, const operand& x, int axis, index_t step) {
  if (step == 1) return x;
  dims shape = x.shape;
  shape[axis] *= step;
  return add_reshape(into, stretch_of(into, with_axis(x, axis + 1, 1), axis + 1, 0, step), shape);
}

/// A limit of a value of shape `from`, as one of a value of shape `to`, if it carries over.
std::optional<limit> carried(limit end, const axis_moves& moves, const dims& from, const dims& to) {
  const auto stays = [&](int axis) {
    return moves.to[axis] >= 0 && !moves.by.begin()[axis] && from[axis] == to[moves.to[axis]];
  };
  const int axis = end.axis, samples = end.batch_axis;
  if (samples >= 0 && (!stays(samples) || samples == moves.not_samples)) return std::nullopt;
  end.axis = moves.to[axis];
  end.batch_axis = samples < 0 ? samples : moves.to[samples];
  if (stays(axis)) return end;
  const std::optional<stretch>& by = moves.by.begin()[axis];
  return by && end.axis >= 0 && !rises(end) ? stretched(end, *by) : std::nullopt;
}

}  // namespace

axis_moves moves_in_reshape(shape_span from, shape_span to) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(from, to).in1 - from.begin());
  axis_moves moves = axis_moves::keeping(same);
  if (volume(from) == 0) return moves;
  for (std::size_t a = same; a < from.size(); ++a) {
    for (std::size_t b = same; b < to.size(); ++b) {
      if (from[a] == 1 || to[b] == 1 || volume(from.first(a)) != volume(to.first(b))) continue;
      const index_t common = std::gcd(from[a], to[b]);
      moves.to[static_cast<int>(a)] = static_cast<int>(b);
      if (from[a] != to[b]) moves.by[a] = {from[a] / common, to[b] / common};
    }
  }
  return moves;
}

padded_operand padding_op::lower(const lowering& context, const padded_operand& x,
                                 const padded_operand& source) const {
  padded_operand result = x;
  if (change == padding_change::level) {
    const auto* const diagonal = std::ranges::find_if(x.padding, rises);
    if (diagonal == x.padding.end()) return x;
    static_cast<operand&>(result) = add_mask(context.into, x, 0);
    result.padding.erase(static_cast<int>(diagonal - x.padding.begin()));
    return result;
  }
  result.padding = {};
  bool is_new = false;
  for (const limit& own : source.padding) {
    if (const std::optional<limit> end = carried(own, moves, source.shape, x.shape))
      is_new |= include(result.padding, *end) && std::ranges::count(x.padding, *end) == 0;
  }
  if (change == padding_change::replace) return result;
  for (const limit& end : x.padding) include(result.padding, end);
  if (is_new && change == padding_change::clear)
    static_cast<operand&>(result) = add_mask(context.into, result, 0);
  return result;
}

operand add_placement(builder& into, operand x, std::span<const placement> axes, bool takes) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [count, extent, start, given_step] = axes.begin()[axis];
    const index_t step = count <= 1 ? 1 : given_step, apart = std::abs(step);
    const index_t lowest = step > 0 ? start : start + (count - 1) * step;
    const auto in_order = [&](const operand& sparse) {
      return step > 0 ? sparse
                      : sliced(sparse, axis, sparse.shape[axis] - 1, sparse.shape[axis], -1);
    };
    if (takes) {
      const index_t reach = count == 0 ? 0 : (count - 1) * apart + 1;
      x = in_order(sliced(stretch_of(into, x, axis, lowest, reach), axis, 0, count, apart));
    } else {
      x = stretch_of(into, dilated(into, in_order(x), axis, apart), axis, -lowest, extent);
    }
  }
  return settle(into, x);
}

operand count_op::lower(const lowering& context, const padded_operand& x) const {
  const auto number = [&](double value) {
    const auto narrow = static_cast<float>(value);
    return context.type == dtype::float32 ? add_scalar(context.into, context.type, &narrow)
                                          : add_scalar(context.into, context.type, &value);
  };
  if (x.padding.rank() == 0) {
    const index_t count = volume(x.shape) / std::max<index_t>(volume(context.shape), 1);
    return broadcast(number(static_cast<double>(count)), context.shape);
  }
  padded_operand ones = broadcast(number(1), x.shape);
  ones.padding = x.padding;
  return add_statistic(context.into, ones, groups,
                       statistic_in<summary::sum>(context, context.type));
}

}  // namespace weft::detail
