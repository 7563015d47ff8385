// Compiles the built-in statistics for each target.
#include "kernels/reduce/reducers.hpp"

#define WEFT_PER_TARGET "kernels/reduce/reducers-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

const reducer& reducer_for(target_id target, summary kind, dtype type) {
  if (type == dtype::float16) return WEFT_DISPATCH(target, half_reducer<float16>)(kind);
  if (type == dtype::bfloat16) return WEFT_DISPATCH(target, half_reducer<bfloat16>)(kind);
  if (type == dtype::float32) return WEFT_DISPATCH(target, builtin_reducer<float>)(kind);
  if (type == dtype::float64) return WEFT_DISPATCH(target, builtin_reducer<double>)(kind);
  if (type == dtype::uint64) return WEFT_DISPATCH(target, builtin_reducer<std::uint64_t>)(kind);
  return WEFT_DISPATCH(target, builtin_reducer<std::int64_t>)(kind);
}

}  // namespace weft::detail
