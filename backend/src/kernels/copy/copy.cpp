// Compiles the block copy for each target.
#include "kernels/copy/copy.hpp"

#define WEFT_PER_TARGET "kernels/copy/copy-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

block_copier block_copier_for(target_id target) { return WEFT_DISPATCH(target, copy_block); }

}  // namespace weft::detail
