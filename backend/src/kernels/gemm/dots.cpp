// Compiles the dot-product kernels, and chooses among them.
#include "support/mechanisms.hpp"

#include <hwy/base.h>

// A Highway that has the instructions keeps them in targets of their own, which only this file
// takes.
#if HWY_ARCH_X86 && defined(HWY_MINOR) && (HWY_MAJOR > 1 || HWY_MINOR >= 2)
#define WEFT_DOT_TARGETS (HWY_AVX3_DL | HWY_AVX3_ZEN4)
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (((HWY_SSSE3 << 1) - 1) & ~(HWY_AVX3 | WEFT_DOT_TARGETS))
#else
#define WEFT_DOT_TARGETS 0
#endif

#define WEFT_PER_TARGET "kernels/gemm/dots-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft::detail {

dot_kernels dot_kernels_for(target_id target) {
  if (!is_on(mechanism::dot_products)) return {};
#if HWY_ARCH_X86
  static const std::int64_t extensions = hwy::SupportedTargets() & WEFT_DOT_TARGETS;
  if (target == target_id{HWY_AVX3} && extensions != 0)
    target = target_id{extensions & -extensions};
#elif HWY_ARCH_ARM_A64
  target = std::max(target, target_id{HWY_NEON});  // A CPU with SVE has NEON too.
#endif
  return WEFT_DISPATCH(target, make_dot_kernels)();
}

}  // namespace weft::detail
