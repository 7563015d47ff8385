// Strided memory whose element type and rank are known only at run time.
#pragma once

#include <weft/backend/abi/shape.hpp>

#include <iosfwd>

namespace weft::detail {

struct array_ref {
  std::byte* data = nullptr;
  dtype type = dtype::float32;
  dims shape;
  dims strides;  ///< In bytes, and zero on axes of extent 1, so that equal layouts compare equal

  array_ref() = default;
  array_ref(const void* first, dtype element, shape_span extents, shape_span element_strides);

  bool operator==(const array_ref&) const = default;
};

/// Prints nested brackets as NumPy does, eliding the middle of large arrays.
std::ostream& operator<<(std::ostream& stream, const array_ref& array);

}  // namespace weft::detail
