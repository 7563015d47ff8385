// Elements as a file or a caller laid them out, and their conversion to plain row-major memory.
#pragma once

#include <weft/backend/abi/array_ref.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace weft::detail {

/// The elements may be misaligned, and a bool may be any byte.
struct stored_array {
  array_ref layout;
  std::shared_ptr<const void> owner = {};  ///< Keeps the elements alive, unless they are borrowed
  bool swapped = false;                    ///< In the byte order that this machine does not use
  bool long_double = false;                ///< Wider than `layout.type`, which then says double

  index_t element_size() const {
    return long_double ? index_t{sizeof(long double)} : size_of(layout.type);
  }
  std::size_t bytes() const {
    return static_cast<std::size_t>(volume(layout.shape) * element_size());
  }
};

/// Writes `count` elements, from row-major position `first` on, to `destination` as `type`.
/// Converts as `cast` does, but throws in the name of `who` for an integer that does not fit.
void convert(std::string_view who, const stored_array& source, index_t first, index_t count,
             dtype type, void* destination);

/// Whether the elements are aligned, row-major and valid, so that C++ can read them in place.
bool is_plain(const stored_array& source);

/// Text from outside, made fit for a message: quoted, shortened and free of control characters.
std::string in_quotes(std::string_view text);

}  // namespace weft::detail
