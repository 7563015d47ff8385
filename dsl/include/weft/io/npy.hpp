// NumPy's .npy format, for any element type and rank.
#pragma once

#include <weft/tensor/stored_array.hpp>

#include <span>
#include <string>

namespace weft::detail {

/// NumPy needs a few hundred bytes for any array that weft can hold; the rest allows for padding.
inline constexpr std::size_t max_npy_header_bytes = std::size_t{1} << 20;

/// Finds the array in the bytes of a file, which it borrows. Errors start with `who`.
stored_array parse_npy(std::string_view who, std::span<const std::byte> file);

/// Maps the file and finds its array.
stored_array open_npy(const std::string& path);

/// Writes version 1.0, row-major. bfloat16, which NumPy lacks, widens to float.
void write_npy(const std::string& path, const array_ref& array);

}  // namespace weft::detail
