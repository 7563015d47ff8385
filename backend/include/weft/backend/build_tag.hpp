// Names the flags that this file is compiled with. Templates that lead to vector loops carry the
// name, so that the linker never swaps in a loop built for another CPU or with -ffast-math.
#pragma once

#if defined(__AVX512F__) || defined(__ARM_FEATURE_SVE)
#define WEFT_BUILD_CPU wide
#elif defined(__AVX2__)
#define WEFT_BUILD_CPU avx2
#else
#define WEFT_BUILD_CPU portable
#endif

#ifdef WEFT_SINGLE_TARGET
#define WEFT_BUILD_DISPATCH single
#else
#define WEFT_BUILD_DISPATCH dispatched
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#define WEFT_BUILD_MATH fast
#else
#define WEFT_BUILD_MATH exact
#endif

#define WEFT_BUILD_PASTE(cpu, dispatch, math) cpu##_##dispatch##_##math
#define WEFT_BUILD_NAME(cpu, dispatch, math) WEFT_BUILD_PASTE(cpu, dispatch, math)
#define WEFT_BUILD WEFT_BUILD_NAME(WEFT_BUILD_CPU, WEFT_BUILD_DISPATCH, WEFT_BUILD_MATH)

namespace weft::detail {
inline namespace WEFT_BUILD {

struct build_tag {};

}  // namespace WEFT_BUILD
}  // namespace weft::detail
