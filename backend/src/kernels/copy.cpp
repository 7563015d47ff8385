// Compiles the block copy for each target.
#include "kernels/copy.hpp"

#define WEFT_PER_TARGET "kernels/copy-inl.h"
#include <weft/backend/foreach_target.hpp>

namespace weft::detail {

block_copier block_copier_for(target_id target) { return WEFT_DISPATCH(target, copy_block); }

}  // namespace weft::detail
