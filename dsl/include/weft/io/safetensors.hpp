// The safetensors format: a length, a JSON header, then the elements of every tensor.
#pragma once

#include <weft/tensor/stored_array.hpp>

#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// The format's own limit.
inline constexpr std::size_t max_safetensors_header_bytes = 100'000'000;

/// The format needs three levels; the rest allows for writers that nest their metadata.
inline constexpr std::size_t max_safetensors_header_depth = 8;

struct named_array {
  std::string name;
  stored_array array;
};

/// Finds the tensors in the bytes of a file, which they borrow. Errors start with `who`.
std::vector<named_array> parse_safetensors(std::string_view who, std::span<const std::byte> file);

/// Maps the file and finds its tensors, each of which keeps the mapping alive.
std::vector<named_array> open_safetensors(const std::string& path);

/// The names must differ.
void write_safetensors(const std::string& path, std::vector<named_array> tensors);

}  // namespace weft::detail
