// A model in several safetensors files, whose JSON index says which holds each tensor.
#pragma once

#include "io/safetensors.hpp"

#include <filesystem>

namespace weft::detail {

/// The largest public models have indexes of about 15 MB.
inline constexpr std::size_t max_safetensors_index_bytes = std::size_t{32} << 20;

/// The contents of every shard that `source`, the text of the file `index`, names.
safetensors_contents read_shards(const std::filesystem::path& index, std::string_view source);

}  // namespace weft::detail
