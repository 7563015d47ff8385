// Checks the numbers that stand for positions: lengths, the offsets of diagonals, and indices.
#pragma once

#include <weft/backend/abi/number.hpp>

#include <algorithm>

namespace weft::detail {

struct named_op {
  constexpr const char* operator()() const { return name; }
  const char* name;
};

inline namespace WEFT_BUILD {

/// A length, cut down to `longest`. The offset of a diagonal may be negative, and becomes the
/// length of the first row. `who()` names the op in an error.
template <class T>
[[gnu::always_inline]] inline index_t checked_length(const auto& who, T number, index_t position,
                                                     bool is_offset, index_t longest) {
  if constexpr (integer<T> && sizeof(T) <= 4) {
    if (std::cmp_greater_equal(+number, 0) && !is_offset) return std::min<index_t>(number, longest);
  }
  const auto real = static_cast<double>(number);
  if (!is_offset && (real < 0 || !is_finite_number(real))) {
    fail(who(), "the length at index ", position, " is ", real,
         "; lengths must be finite and not negative");
  }
  const auto bound = static_cast<double>(longest);
  return static_cast<index_t>(std::clamp(real, -bound, bound)) + (is_offset ? 1 : 0);
}

template <class T>
[[gnu::always_inline]] inline index_t checked_index(const auto& who, T number, index_t position,
                                                    index_t bound) {
  const auto index = static_cast<double>(number);
  if (index < 0 || index >= static_cast<double>(bound))
    fail(who(), "index ", index, " at position ", position, " is outside [0, ", bound, ")");
  return static_cast<index_t>(index);
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
