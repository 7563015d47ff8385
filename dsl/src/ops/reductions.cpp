// Checks and lowers the reductions.
#include <weft/ops/statistics/reductions.hpp>

namespace weft::detail {

grouping pooling(std::string_view who, shape_span axes, std::size_t rank) {
  grouping groups{dims(static_cast<int>(rank), 1)};
  for (const index_t axis : axes) {
    index_t& width = groups.widths[checked_axis(who, axis, rank)];
    if (width == grouping::whole) fail(who, "axes ", axes, " name one axis twice");
    width = grouping::whole;
  }
  return groups;
}

dims reduced_shape(shape_span shape, const grouping& groups, bool keep) {
  dims result(shape);
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    if (groups.widths[axis] != grouping::whole) continue;
    result.erase(axis);
    if (keep) result.insert(axis, 1);
  }
  return result;
}

operand add_builtin_reduction(const lowering& context, const padded_operand& x,
                              const grouping& groups, reduction kind) {
  const auto pooled = [&](const padded_operand& values, summary of) {
    return add_conversion(context.stages, add_statistic(context.stages, values, groups, {of}),
                          context.type);
  };
  if (context.type == dtype::boolean) {
    const bool any = kind == reduction::any || kind == reduction::max;
    return pooled(add_conversion(context.stages, x, dtype::boolean),
                  any ? summary::sum : summary::min);
  }
  switch (kind) {
    case reduction::mean: return pooled(x, summary::mean);
    case reduction::variance: return pooled(x, summary::variance);
    case reduction::max: return pooled(x, summary::max);
    case reduction::min: return pooled(x, summary::min);
    default: return pooled(x, summary::sum);
  }
}

}  // namespace weft::detail
