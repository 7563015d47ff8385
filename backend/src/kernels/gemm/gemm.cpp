// Compiles the matrix product for each target.
#define WEFT_PER_TARGET "kernels/gemm/gemm-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

template <class T>
gemm_kernels<T> gemm_kernels_for(target_id target, dtype b_type) {
  return WEFT_DISPATCH(target, make_gemm_kernels<T>)(b_type);
}

template gemm_kernels<float> gemm_kernels_for(target_id, dtype);
template gemm_kernels<double> gemm_kernels_for(target_id, dtype);

}  // namespace weft::detail
