// Whether strided memory shares bytes.
#pragma once

#include <weft/backend/abi/array_ref.hpp>

namespace weft::detail {

struct address_range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool meets(const address_range& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const address_range&) const = default;
};

/// The smallest range that holds every element. Strides count `stride_bytes`.
inline address_range range_of(const void* data, shape_span shape, shape_span strides,
                              index_t stride_bytes, index_t element_bytes) {
  if (data == nullptr) return {};
  index_t below = 0;
  index_t above = element_bytes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const index_t reach = strides[axis] * (shape[axis] - 1) * stride_bytes;
    (reach < 0 ? below : above) += std::abs(reach);
  }
  const auto first = reinterpret_cast<std::uintptr_t>(data);
  return {first - static_cast<std::uintptr_t>(below), first + static_cast<std::uintptr_t>(above)};
}

inline address_range range_of(const array_ref& array) {
  return range_of(array.data, array.shape, array.strides, 1, size_of(array.type));
}

/// Exact, so interleaved views do not overlap. If a search of a million steps cannot tell, they do.
bool overlap(const array_ref& a, const array_ref& b);
bool overlaps_itself(const array_ref& array);

/// Whether `part` has only elements of `whole`, as any view of it does.
bool is_part_of(const array_ref& part, const array_ref& whole);

}  // namespace weft::detail
