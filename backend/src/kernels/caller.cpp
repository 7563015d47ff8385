// Builds copies of any rank on the copy of a block.
#include "kernels/caller.hpp"

#include "kernels/walk.hpp"

namespace weft::detail {

void caller::copy_box(const dims& extent, std::byte* to, const dims& to_strides, std::byte* from,
                      const dims& from_strides, index_t element_bytes) const {
  if (volume(extent) == 0) return;
  walk outer = walk::over(extent, to_strides, from_strides);
  // Columns are contiguous in the destination if possible, and rows in the source.
  const auto contiguous_in = [&](const dims& strides) {
    return [&](walk_axis each) { return strides[each.axis] == element_bytes ? 2 : 1; };
  };
  const walk_axis columns = outer.take_best(contiguous_in(to_strides));
  const walk_axis rows = outer.take_best([&](walk_axis each) {
    const index_t elements = std::min(each.extent * columns.extent, elements_worth_a_call);
    return elements * contiguous_in(from_strides)(each);
  });
  outer.for_each_band(
      to_strides, rows, band_for(columns.extent), [&](const auto& offset, index_t count) {
        copy({to + offset(to_strides), to_strides[rows.axis], to_strides[columns.axis]},
             {from + offset(from_strides), from_strides[rows.axis], from_strides[columns.axis]},
             count, columns.extent, element_bytes);
      });
}

}  // namespace weft::detail
