// Compiles a loop for every conversion between element types.
#include "kernels/copy/copy.hpp"

#define WEFT_PER_TARGET "weft/backend/simd/loop-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

loop_kernel conversion_kernel(target_id target, dtype to, dtype from) {
  return visit_dtype(to, [&]<class To>(To) {
    return visit_dtype(from, [&]<class From>(From) -> loop_kernel {
      constexpr bool is_direct =
          std::same_as<From, compute_t<From>> || std::same_as<To, compute_t<From>>;
      if constexpr (is_direct && !std::same_as<To, From>) {
        using form = loop_form<1, scope<>, converted<To, input<From, varying::freely, 0>>>;
        return WEFT_DISPATCH(target, make_loop<form>)();
      } else {
        fail("cast", "cannot convert ", name_of(from), " to ", name_of(to));
      }
    });
  });
}

}  // namespace weft::detail
