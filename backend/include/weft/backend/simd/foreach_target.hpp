// Compiles the header that WEFT_PER_TARGET names once for each of weft's instruction sets.
// Highway allows this once in a file, so there is no include guard: the includer decides.

// Highway's SSE4 and above ask for AES and CLMUL, which weft never uses and which flags such as
// -march=x86-64-v3 leave out. It would then fall back to scalar code in silence.
#if defined(WEFT_LIBRARY) || (defined(__SSE4_2__) && !(defined(__AES__) && defined(__PCLMUL__)))
#ifndef HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_PCLMUL_AES
#endif
#endif

// Each target costs compile time in every file, so the near-duplicates are left out. A user's file
// gets SSE4 only if its flags allow it, where it takes the place of the scalar baseline.
#ifndef HWY_DISABLED_TARGETS
#include <hwy/detect_compiler_arch.h>
#if HWY_ARCH_X86 && (defined(WEFT_LIBRARY) || defined(__SSE4_2__))
#define HWY_DISABLED_TARGETS (((HWY_SSSE3 << 1) - 1) & ~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4))
#elif HWY_ARCH_X86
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

#include <weft/backend/simd/dispatch.hpp>
