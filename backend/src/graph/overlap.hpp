// Whether strided memory shares bytes.
#pragma once

#include <weft/backend/array_ref.hpp>

namespace weft::detail {

struct address_range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool meets(const address_range& other) const { return begin < other.end && other.begin < end; }
};

/// The smallest range that holds every element.
address_range range_of(const array_ref& array);

/// Exact, so interleaved views do not overlap. If a search of a million steps cannot tell, they do.
bool overlap(const array_ref& a, const array_ref& b);
bool overlaps_itself(const array_ref& array);

}  // namespace weft::detail
