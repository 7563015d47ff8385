// Lowers the finite check and the global norm.
#include <weft/ops/statistics/totals.hpp>

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/join.hpp>

namespace weft::detail {

operand add_total(const lowering& context, std::initializer_list<std::span<const operand>> arrays,
                  summary kind) {
  const std::vector<operand> all = ranges::to_vector(ranges::views::join(arrays));
  return add_conversion(context.stages, add_total(context.stages, all, kind), context.type);
}

}  // namespace weft::detail
