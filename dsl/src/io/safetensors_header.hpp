// The JSON header of a safetensors file, as text and as a list of entries.
#pragma once

#include <weft/backend/abi/shape.hpp>

#include <string>
#include <vector>

namespace weft::detail {

struct header_entry {
  std::string name;
  dtype type = dtype::float32;
  dims shape;
  index_t begin = 0;  ///< In bytes, from the end of the header
  index_t end = 0;
};

/// The tensors in the order of the text. Checks each entry's form, and that no number is negative.
std::vector<header_entry> parse_safetensors_header(std::string_view who, std::string_view json);

/// Throws for a name that the format cannot hold.
std::string format_safetensors_header(std::string_view who, std::span<const header_entry> entries);

}  // namespace weft::detail
