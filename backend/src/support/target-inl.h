// Lets each target name itself.
#if defined(WEFT_SYSTEM_TARGET_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SYSTEM_TARGET_INL_H
#undef WEFT_SYSTEM_TARGET_INL_H
#else
#define WEFT_SYSTEM_TARGET_INL_H
#endif

#include <hwy/highway.h>

namespace weft::detail::HWY_NAMESPACE {

inline std::int64_t own_target() { return HWY_TARGET; }

}  // namespace weft::detail::HWY_NAMESPACE

#endif
