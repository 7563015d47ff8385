// Compiles the scans for each target.
#define WEFT_PER_TARGET "kernels/scan/scan-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

scan_kernel scan_kernel_for(target_id target, scan_rule rule, dtype type) {
  switch (type) {
    case dtype::float32: return WEFT_DISPATCH(target, find_scan<float>)(rule);
    case dtype::float64: return WEFT_DISPATCH(target, find_scan<double>)(rule);
    default: return WEFT_DISPATCH(target, find_scan<std::uint64_t>)(rule);
  }
}

}  // namespace weft::detail
