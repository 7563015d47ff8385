// The dot-product instructions: Highway's where it has them, and stand-ins where it does not.
// This is weft's only vector code outside Highway.
#if defined(WEFT_KERNELS_INSTRUCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_INSTRUCTIONS_INL_H
#undef WEFT_KERNELS_INSTRUCTIONS_INL_H
#else
#define WEFT_KERNELS_INSTRUCTIONS_INL_H
#endif

#include <hwy/highway.h>

#undef WEFT_HAS_DOTS
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
#define WEFT_HAS_DOTS 1
#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON && defined(__linux__)
#define WEFT_HAS_DOTS 1
#include <sys/auxv.h>
#else
#define WEFT_HAS_DOTS 0
#endif

#if WEFT_HAS_DOTS
HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using float_lanes = hn::Vec<hn::ScalableTag<float>>;
using word_lanes = hn::Vec<hn::ScalableTag<std::int32_t>>;

#if HWY_ARCH_X86

inline bool has_pair_dots() { return __builtin_cpu_supports("avx512bf16") != 0; }
inline bool has_byte_dots() { return __builtin_cpu_supports("avx512vnni") != 0; }

/// On Intel's cores the instruction does half as many multiply-adds in a cycle as floats do.
inline bool gains_by_pair_dots() { return __builtin_cpu_is("intel") == 0; }

inline constexpr bool takes_unsigned_weights = true;

/// Adds to each lane of `sum` the products of the two bfloat16 in that lane of `a` and `b`.
HWY_INLINE float_lanes add_pair_products(float_lanes a, float_lanes b, float_lanes sum) {
#if defined(HWY_NATIVE_DOT_BF16) && HWY_NATIVE_DOT_BF16
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<hwy::bfloat16_t> halves;
  auto unused = hn::Zero(d);
  return hn::ReorderWidenMulAccumulate(d, hn::BitCast(halves, a), hn::BitCast(halves, b), sum,
                                       unused);
#else
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "v"(a.raw));
  return sum;
#endif
}

/// The same for four bytes. Those of `a` have a sign.
HWY_INLINE word_lanes add_byte_products(word_lanes a, word_lanes weights, word_lanes sum) {
#if HWY_TARGET <= HWY_AVX3_DL && (HWY_MAJOR > 1 || HWY_MINOR >= 2)
  return hn::SumOfMulQuadAccumulate(hn::ScalableTag<std::int32_t>{},
                                    hn::BitCast(hn::ScalableTag<std::uint8_t>{}, weights),
                                    hn::BitCast(hn::ScalableTag<std::int8_t>{}, a), sum);
#else
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(weights.raw), "v"(a.raw));
  return sum;
#endif
}

#else

inline bool has_pair_dots() { return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0; }
inline bool has_byte_dots() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
inline bool gains_by_pair_dots() { return true; }

inline constexpr bool takes_unsigned_weights = false;

// `.arch` only lets the assembler accept more, for the rest of the file.
HWY_INLINE float_lanes add_pair_products(float_lanes a, float_lanes b, float_lanes sum) {
  asm(".arch armv8.6-a+crypto+sve2\n bfdot %0.4s, %1.8h, %2.8h"
      : "+w"(sum.raw)
      : "w"(b.raw), "w"(a.raw));
  return sum;
}

HWY_INLINE word_lanes add_byte_products(word_lanes a, word_lanes weights, word_lanes sum) {
  asm(".arch armv8.6-a+crypto+sve2\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.raw)
      : "w"(weights.raw), "w"(a.raw));
  return sum;
}

#endif

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
