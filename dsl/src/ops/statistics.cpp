// Compiles the built-in statistics for each target.
#define WEFT_PER_TARGET "ops/statistics-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

statistic statistic_for(target_id target, summary kind, dtype type, double epsilon) {
  statistic result = WEFT_DISPATCH(target, find_statistic)(kind, type);
  result.epsilon = epsilon;
  return result;
}

}  // namespace weft::detail
