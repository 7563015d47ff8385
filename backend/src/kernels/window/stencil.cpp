// Compiles the stencils for each target.
#define WEFT_PER_TARGET "kernels/window/stencil-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

stencil_kernel stencil_kernel_for(target_id target, window_rule rule, dtype type) {
  return type == dtype::float64 ? WEFT_DISPATCH(target, find_stencil<double>)(rule)
                                : WEFT_DISPATCH(target, find_stencil<float>)(rule);
}

}  // namespace weft::detail
