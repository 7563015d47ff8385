// Checks positions that are read from a tensor.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// Checks that indices lie in [0, `bound`). Whatever reads the result, which has
/// rank 0, comes after that.
operand add_index_check(builder& into, std::string_view who, const operand& indices, index_t bound);

}  // namespace weft::detail
