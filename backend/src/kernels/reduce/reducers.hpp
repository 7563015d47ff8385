// The arithmetic of the built-in statistics.
#pragma once

#include <weft/backend/abi/statistic.hpp>
#include <weft/backend/abi/target.hpp>

namespace weft::detail {

/// `type` is float or double; a 64-bit integer for sum, max and min; or a half format for finite
/// and norm. Results have the type in which it is read, but for norm. Sums of reals are kept in
/// double.
const reducer& reducer_for(target_id target, summary kind, dtype type);

}  // namespace weft::detail
