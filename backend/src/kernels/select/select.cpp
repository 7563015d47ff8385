// Compiles the search for the best elements for each target.
#define WEFT_PER_TARGET "kernels/select/select-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

void keep_best(candidate* first, index_t k, index_t count, bool in_order) {
  constexpr index_t few = 4;
  if (k <= few) {
    for (candidate* next = first; next != first + k; ++next)
      std::iter_swap(next, std::min_element(next, first + count));
    return;
  }
  std::nth_element(first, first + k - 1, first + count);
  if (in_order) std::sort(first, first + k - 1);
}

select_kernels select_kernels_for(target_id target, dtype type) {
  switch (type) {
    case dtype::float32: return WEFT_DISPATCH(target, make_select_kernels<float>)();
    case dtype::float64: return WEFT_DISPATCH(target, make_select_kernels<double>)();
    case dtype::int32: return WEFT_DISPATCH(target, make_select_kernels<std::int32_t>)();
    case dtype::int64: return WEFT_DISPATCH(target, make_select_kernels<std::int64_t>)();
    default: return WEFT_DISPATCH(target, make_select_kernels<std::uint64_t>)();
  }
}

}  // namespace weft::detail
