// Lets a stage read a packed matrix itself, in place of its widened terms.
#pragma once

#include "ir/builder.hpp"

#include <weft/backend/abi/packed.hpp>

#include <optional>

namespace weft::detail {

/// The matrix whose terms `x` is a view of, or null.
const packed_matrix* unpacked_from(const builder& into, const operand& x);

/// `add_gather` that widens only what is chosen, if `table` is a packed matrix or its transpose.
std::optional<operand> add_packed_gather(builder& into, const operand& table,
                                         const operand& indices, int axis);

}  // namespace weft::detail
