// Picks one target's version of a function at run time.
#pragma once

#include <weft/backend/abi/target.hpp>

#include <hwy/highway.h>

#include <bit>

// Highway's own table cannot be built for a template, and always follows its global choice.

/// The best version of `function` that this file has and that `target` does not exceed.
#define WEFT_DISPATCH(target, function)                                                         \
  [](::weft::detail::target_id best) {                                                          \
    static constexpr decltype(&HWY_STATIC_DISPATCH(function)) table[] = {                       \
        nullptr, HWY_CHOOSE_TARGET_LIST(function), HWY_CHOOSE_FALLBACK(function)};              \
    const std::int64_t allowed = ~(static_cast<std::int64_t>(best) - 1) & (HWY_TARGETS);        \
    return table[std::countr_zero(static_cast<std::uint64_t>(HWY_CHOSEN_TARGET_SHIFT(allowed) | \
                                                             HWY_CHOSEN_TARGET_MASK_SCALAR))];  \
  }(target)
