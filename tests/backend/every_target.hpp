// For tests that compile their own vector code. Include it before hwy/foreach_target.h.
#pragma once

// The library's own targets.
#ifndef HWY_DISABLED_TARGETS
#include <hwy/detect_compiler_arch.h>
#if HWY_ARCH_X86
#define HWY_DISABLED_TARGETS (((HWY_SSSE3 << 1) - 1) & ~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4))
#elif HWY_ARCH_ARM
#define HWY_DISABLED_TARGETS ((HWY_NEON - 1) & ~HWY_SVE)
#endif
#endif

#include "support/catch.hpp"

#include <hwy/targets.h>

#include <cstdint>

namespace weft::test {

/// Calls `action` once for each target that this file was compiled for and the CPU can run.
template <class Action>
void on_every_compiled_target(Action action) {
  struct restorer {
    ~restorer() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    INFO(hwy::TargetName(target));
    action();
  }
}

}  // namespace weft::test
