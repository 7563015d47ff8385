// Brings in weft's per-target code, unless the file has compiled it already.
#pragma once

#if defined(WEFT_HAS_PER_TARGET_CODE)
#include <weft/backend/simd/dispatch.hpp>
#elif defined(HWY_HIGHWAY_INCLUDED)
#error "weft: include <weft/weft.hpp> before <hwy/highway.h>, or use <weft/per_target-inl.h>."
// Lets the rest compile, so that no other error follows.
#include <weft/per_target-inl.h>
#define WEFT_DISPATCH(target, function) \
  (void(target), static_cast<decltype(&HWY_STATIC_DISPATCH(function))>(nullptr))
#else
#define WEFT_PER_TARGET "weft/per_target-inl.h"
#include <weft/backend/simd/foreach_target.hpp>
#endif
