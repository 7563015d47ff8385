// Compiles the block copy for each target.
#include "kernels/copy/copy.hpp"

#define WEFT_PER_TARGET "kernels/copy/lookup-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

const copy_kernels& copy_kernels_for(target_id target) {
  return WEFT_DISPATCH(target, own_copy_kernels)();
}

}  // namespace weft::detail
