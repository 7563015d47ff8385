// Compiles the block copy for each target, and builds copies of any rank on it.
#include "kernels/copy.hpp"

#include "kernels/walk.hpp"

#define WEFT_PER_TARGET "kernels/copy-inl.h"
#include <weft/backend/foreach_target.hpp>

namespace weft::detail {

block_copier block_copier_for(target_id target) { return WEFT_DISPATCH(target, copy_block); }

void copy_box(block_copier copy, const dims& extent, std::byte* to, const dims& to_strides,
              std::byte* from, const dims& from_strides, index_t element_bytes) {
  if (volume(extent) == 0) return;
  walk outer = walk::over(extent, to_strides, from_strides);
  // Columns are contiguous in the destination if possible, and rows in the source.
  const auto contiguous_in = [&](const dims& strides) {
    return [&](walk_axis each) { return strides[each.axis] == element_bytes ? 2 : 1; };
  };
  const walk_axis columns = outer.take_best(contiguous_in(to_strides));
  const walk_axis rows = outer.take_best(contiguous_in(from_strides));
  outer.for_each([&] {
    copy({to + outer.offset(to_strides), to_strides[rows.axis], to_strides[columns.axis]},
         {from + outer.offset(from_strides), from_strides[rows.axis], from_strides[columns.axis]},
         rows.extent, columns.extent, element_bytes);
  });
}

}  // namespace weft::detail
