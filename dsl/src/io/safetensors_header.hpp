// The JSON header of a safetensors file, as text and as a list of entries.
#pragma once

#include <weft/backend/abi/shape.hpp>

#include <map>
#include <string>
#include <vector>

namespace weft::detail {

/// The format's own limit.
inline constexpr std::size_t max_safetensors_header_bytes = 100'000'000;

/// The format needs three levels; the rest allows for writers that nest their metadata.
inline constexpr std::size_t max_safetensors_header_depth = 8;

struct header_entry {
  std::string name;
  std::string type;  ///< As the format spells it, such as "F32"
  dims shape;
  index_t begin = 0;  ///< In bytes, from the end of the header
  index_t end = 0;
  bool rank_is_too_high = false;  ///< Then `shape` holds only the first extents
};

struct safetensors_header {
  std::vector<header_entry> entries;
  std::map<std::string, std::string> metadata;  ///< Those members whose values are strings
};

/// Checks each entry's form, and that no number is negative.
safetensors_header parse_safetensors_header(std::string_view who, std::string_view source);

/// Throws for a name or a value that the format cannot hold.
std::string format_safetensors_header(std::string_view who, const safetensors_header& header);

}  // namespace weft::detail
