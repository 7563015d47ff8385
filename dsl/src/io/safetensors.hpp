// The safetensors format: a length, a JSON header, then the elements of every tensor.
#pragma once

#include "io/file.hpp"

#include <weft/tensor/registers.hpp>

#include <map>
#include <string>
#include <vector>

namespace weft::detail {

struct safetensors_contents {
  std::vector<registers::value_type> tensors;
  unreadable_entries unreadable;
  std::map<std::string, std::string> metadata;
};

/// Finds the tensors in a file, and reads none of their elements. Errors start with `who`.
safetensors_contents read_safetensors(std::string_view who, const mapped_file& file);

void write_safetensors(const std::string& path, const registers& tensors,
                       const std::map<std::string, std::string>& metadata);

}  // namespace weft::detail
