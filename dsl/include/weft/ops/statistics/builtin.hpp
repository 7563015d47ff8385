// A built-in statistic, as each builder takes it.
#pragma once

#include <weft/ops/targets.hpp>

#include <weft/ops/lowering.hpp>

namespace weft::detail {
inline namespace WEFT_BUILD {

/// `read` is the type of the elements.
template <summary Kind>
statistic statistic_in(const lowering& context, dtype read, double epsilon = 0) {
  return statistic_for(target_of(context.into), Kind, read, epsilon);
}

template <summary Kind>
constexpr routine_statistic statistic_in(const basic_lowering<routine_builder>& context, dtype,
                                         double epsilon = 0) {
  using rule = HWY_NAMESPACE::statistic_rule<Kind, float>;
  return {Kind, context.type, rule::fields, epsilon};
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
