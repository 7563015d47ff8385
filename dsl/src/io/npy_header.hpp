// The header of a .npy file, which may stand alone or in a .npz archive.
#pragma once

#include <weft/tensor/stored_array.hpp>

#include <functional>
#include <span>
#include <string>

namespace weft::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy needs a few hundred bytes for any array that weft can hold; the rest allows for padding.
inline constexpr std::size_t max_npy_header_bytes = std::size_t{1} << 20;

/// The bytes are not damaged, but are something other than an array that weft can hold.
class unsupported_npy : public error {
 public:
  using error::error;
};

/// Gives the next `count` bytes, or all that are left. They last until the next call.
using byte_source = std::function<std::span<const std::byte>(std::size_t count)>;

/// Takes everything before the elements, and describes them; the address is left null. The type
/// is bfloat16 for untyped pairs of bytes, which the caller must not pass on unasked.
stored_array take_npy_header(std::string_view who, const byte_source& source);

/// Throws unless the array's elements take exactly `data_bytes`.
void check_npy_data(std::string_view who, const stored_array& array, std::uint64_t data_bytes);

/// The message for untyped pairs of bytes. `remedy` is the call that reads them.
std::string explain_untyped(std::string_view who, std::string_view remedy);

/// NumPy lacks bfloat16, so that widens to float.
constexpr dtype npy_type_for(dtype type) { return type == dtype::bfloat16 ? dtype::float32 : type; }

/// Version 1.0, for row-major elements.
std::string format_npy_header(dtype type, const dims& shape);

}  // namespace weft::detail
