// Checks and lowers the reductions.
#include <weft/ops/statistics/reductions.hpp>
#include <weft/ops/statistics/totals.hpp>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/join.hpp>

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

operand add_total(builder& into, std::initializer_list<std::span<const operand>> arrays,
                  summary kind) {
  return add_total(into, ranges::to_vector(ranges::views::join(arrays)), kind, statistic_for);
}

}  // namespace weft::detail
