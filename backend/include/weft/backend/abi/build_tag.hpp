// Names the flags that this file is compiled with. weft's inline functions carry the name, so that
// the linker never swaps in one that was built for another CPU or with -ffast-math. Types do not,
// so they pass freely between such files.
#pragma once

// Boost.Preprocessor would do, but takes a second and 400 MiB over all the uses of the name.
#define WEFT_JOIN(...) WEFT_PASTE(__VA_ARGS__)
#define WEFT_PASTE(a, b, c, d, e, f, g, h) a##b##c##d##e##f##g##h
#define WEFT_SECOND(...) WEFT_SECOND_OF(__VA_ARGS__)
#define WEFT_SECOND_OF(first, second, ...) second
#define WEFT_QUOTE(name) WEFT_QUOTE_AS_IS(name)
#define WEFT_QUOTE_AS_IS(name) #name

/// For each of eight macros, 1 if it is defined as 1, and otherwise 0.
#define WEFT_DIGITS(a, b, c, d, e, f, g, h)                                            \
  WEFT_JOIN(WEFT_DIGIT(a), WEFT_DIGIT(b), WEFT_DIGIT(c), WEFT_DIGIT(d), WEFT_DIGIT(e), \
            WEFT_DIGIT(f), WEFT_DIGIT(g), WEFT_DIGIT(h))
#define WEFT_DIGIT(value) WEFT_SECOND(WEFT_IF_##value, 0, )
#define WEFT_IF_1 , 1

// The extensions that a compiler may use unasked, if the flags allow them.
// clang-format off
#if defined(__aarch64__)
#define WEFT_CPU_FEATURES WEFT_JOIN( \
  WEFT_DIGITS(__ARM_FEATURE_ATOMICS, __ARM_FEATURE_RCPC, __ARM_FEATURE_QRDMX, \
              __ARM_FEATURE_DOTPROD, __ARM_FEATURE_COMPLEX, __ARM_FEATURE_SHA3, \
              __ARM_FEATURE_FRINT, __ARM_FEATURE_MOPS), \
  WEFT_DIGITS(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC, __ARM_FEATURE_BF16_VECTOR_ARITHMETIC, \
              __ARM_FEATURE_MATMUL_INT8, __ARM_FEATURE_CSSC, __ARM_FEATURE_SVE, \
              __ARM_FEATURE_SVE2, __ARM_FEATURE_SME, __ARM_FEATURE_PAUTH), , , , , ,)
#else
#define WEFT_CPU_FEATURES WEFT_JOIN( \
  WEFT_DIGITS(__SSE3__, __SSSE3__, __SSE4_1__, __SSE4_2__, \
              __SSE4A__, __POPCNT__, __LZCNT__, __MOVBE__), \
  WEFT_DIGITS(__BMI__, __BMI2__, __TBM__, __AES__, \
              __PCLMUL__, __GFNI__, __PRFCHW__, __APX_F__), \
  WEFT_DIGITS(__AVX__, __AVX2__, __F16C__, __FMA__, \
              __FMA4__, __XOP__, __AVXVNNI__, __AVXIFMA__), \
  WEFT_DIGITS(__AVX512F__, __AVX512VL__, __AVX512BW__, __AVX512DQ__, \
              __AVX512CD__, __AVX512ER__, __AVX512IFMA__, __AVX512VNNI__), \
  WEFT_DIGITS(__AVX512VBMI__, __AVX512VBMI2__, __AVX512BITALG__, __AVX512VPOPCNTDQ__, \
              __AVX512BF16__, __AVX512FP16__, __AVXVNNIINT8__, __AVX10_2__), , ,)
#endif
// clang-format on

#ifdef __ARM_FEATURE_SVE_BITS
#define WEFT_BUILD_WIDTH __ARM_FEATURE_SVE_BITS
#else
#define WEFT_BUILD_WIDTH 0
#endif

#if defined(WEFT_SINGLE_TARGET)
#define WEFT_BUILD_DISPATCH single
#elif defined(WEFT_LIBRARY)
#define WEFT_BUILD_DISPATCH library
#else
#define WEFT_BUILD_DISPATCH dispatched
#endif

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#define WEFT_BUILD_MATH fast
#elif defined(__ASSOCIATIVE_MATH__)
#define WEFT_BUILD_MATH regrouped
#else
#define WEFT_BUILD_MATH exact
#endif

/// Such as `dispatched_exact_0_111...`, with a digit for each feature.
#define WEFT_BUILD \
  WEFT_JOIN(WEFT_BUILD_DISPATCH, _, WEFT_BUILD_MATH, _, WEFT_BUILD_WIDTH, _, WEFT_CPU_FEATURES, )

/// Free functions stand in `inline namespace WEFT_BUILD`. This does the same for a member.
#define WEFT_PER_BUILD [[gnu::abi_tag(WEFT_QUOTE(WEFT_BUILD))]]

/// For the functions that build a node. They also run while a file compiles, and must leave no more
/// of a tree with static extents than its pointers.
#define WEFT_BUILDS [[gnu::always_inline]] constexpr

namespace weft::detail {
inline namespace WEFT_BUILD {

struct build_tag {};

}  // namespace WEFT_BUILD
}  // namespace weft::detail
