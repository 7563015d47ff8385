// Compiles the kernels of window gradients for each target.
#define WEFT_PER_TARGET "kernels/window/backward-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

backward_kernels backward_kernels_for(target_id target, dtype type) {
  return type == dtype::float64 ? WEFT_DISPATCH(target, make_backward_kernels<double>)()
                                : WEFT_DISPATCH(target, make_backward_kernels<float>)();
}

}  // namespace weft::detail
