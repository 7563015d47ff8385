// The element types of safetensors, and the tensor that an entry's bytes hold.
#pragma once

#include "io/file.hpp"
#include "io/safetensors_header.hpp"

#include <weft/tensor/any_tensor.hpp>

#include <optional>

namespace weft::detail {

std::string safetensors_name(dtype type);

/// Why no tensor can hold this entry, if none can.
std::optional<std::string> why_unreadable(const header_entry& entry);

/// The tensor of a readable entry. It uses `source` in place if it can, and otherwise copies it
/// when it is first read. Throws if the shape and the type need another number of bytes.
any_tensor tensor_in(std::string_view who, const header_entry& entry, const mapped_file& source);

}  // namespace weft::detail
