// Follows where padding starts from one value to another. A limit may only ever move outward, so
// that what lies past it is still padding.
#pragma once

#include <weft/backend/abi/operand.hpp>

#include <optional>

namespace weft::detail {

/// The index at which the padding of a sample of this length starts. It may lie past the axis.
inline index_t start_of(const limit& end, index_t length) {
  constexpr index_t far = std::numeric_limits<index_t>::max() / 2;
  index_t scaled = 0;
  if (__builtin_mul_overflow(ceil_div(length, end.divisor), end.multiplier, &scaled)) return far;
  return length == 0 ? 0 : std::max<index_t>(std::min(scaled, far) + end.margin, 0);
}

/// Whether padding starts at the length itself.
inline bool is_plain(const limit& end) {
  return end.divisor == 1 && end.multiplier == 1 && end.margin == 0;
}

/// `end`, for an axis that its own is stretched onto; none if its terms would grow too large.
std::optional<limit> stretched(limit end, const stretch& by);

/// A limit that leaves in all that `a` or `b` does, if they follow the same lengths in one ratio.
std::optional<limit> covering(limit a, const limit& b);

}  // namespace weft::detail
