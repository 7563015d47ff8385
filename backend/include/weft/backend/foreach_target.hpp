// Compiles the header that WEFT_PER_TARGET names once for each of weft's instruction sets.
// Highway allows this once in a file, so there is no include guard: the includer decides.

// Each target costs compile time in every file, so the near-duplicates are left out.
#ifndef HWY_DISABLED_TARGETS
#include <hwy/detect_compiler_arch.h>
#if HWY_ARCH_X86
#define HWY_DISABLED_TARGETS (((HWY_SSSE3 << 1) - 1) & ~(HWY_AVX3 | HWY_AVX2))
#elif HWY_ARCH_ARM
#define HWY_DISABLED_TARGETS ((HWY_NEON - 1) & ~HWY_SVE)
#endif
#endif

#if defined(WEFT_SINGLE_TARGET) && !defined(HWY_COMPILE_ONLY_STATIC)
#define HWY_COMPILE_ONLY_STATIC
#endif

#pragma push_macro("HWY_TARGET_INCLUDE")
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE WEFT_PER_TARGET
#include <hwy/foreach_target.h>
#pragma pop_macro("HWY_TARGET_INCLUDE")

#include WEFT_PER_TARGET  // Once more, for the baseline.

#include <weft/backend/dispatch.hpp>
