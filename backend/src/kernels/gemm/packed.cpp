// Compiles the kernels of packed matrices for each target.
#define WEFT_PER_TARGET "kernels/gemm/packed-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

packed_kernels packed_kernels_for(target_id target, weight_format format) {
  return WEFT_DISPATCH(target, make_packed_kernels)(format);
}

}  // namespace weft::detail
