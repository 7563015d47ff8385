// Lowers the totals of many arrays.
#include <weft/ops/statistics/totals.hpp>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/join.hpp>

namespace weft::detail {

operand add_total(builder& into, std::initializer_list<std::span<const operand>> arrays,
                  summary kind) {
  return add_total(into, ranges::to_vector(ranges::views::join(arrays)), kind, statistic_for);
}

}  // namespace weft::detail
