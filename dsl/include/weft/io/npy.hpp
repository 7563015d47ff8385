// NumPy's .npy format, for any element type and rank.
#pragma once

#include <weft/tensor/stored_array.hpp>

#include <optional>
#include <span>
#include <string>

namespace weft::detail {

/// Finds the array in the bytes of a file, which it borrows. Errors start with `who`.
/// Untyped pairs of bytes are an error unless `wanted` is bfloat16.
stored_array parse_npy(std::string_view who, std::span<const std::byte> file,
                       std::optional<dtype> wanted);

/// Maps the file and finds its array.
stored_array open_npy(const std::string& path, std::optional<dtype> wanted);

/// Writes version 1.0, row-major. bfloat16, which NumPy lacks, widens to float.
void write_npy(const std::string& path, const array_ref& array);

}  // namespace weft::detail
