// Compiles the random numbers for each target.
#define WEFT_PER_TARGET "kernels/random/random-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

random_kernel random_kernel_for(target_id target, distribution kind, dtype type) {
  return type == dtype::float64 ? WEFT_DISPATCH(target, find_random<double>)(kind)
                                : WEFT_DISPATCH(target, find_random<float>)(kind);
}

}  // namespace weft::detail
