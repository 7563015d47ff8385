// The arithmetic of the built-in statistics.
#pragma once

#include <weft/backend/reducer.hpp>
#include <weft/backend/target.hpp>

namespace weft::detail {

/// `type` is float, double or, for sum, max and min, int64. Results have that type too, but for
/// `summary::norm`. Sums of real numbers are kept in double.
const reducer& reducer_for(target_id target, summary kind, dtype type);

}  // namespace weft::detail
