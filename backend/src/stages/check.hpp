// Checks positions that are read from a tensor.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

inline constexpr index_t unbounded = -1;

/// `x` as int64. Indices must stay below `bound`; lengths are `unbounded`.
operand add_check(builder& into, std::string_view who, const operand& x, index_t bound);

}  // namespace weft::detail
