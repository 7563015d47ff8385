// Checks positions that are read from a tensor.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

struct checked_indices {
  operand positions;  ///< As integers of 4 or 8 bytes
  operand check;      ///< Of rank 0. A stage that reads it comes after the check.
};

/// Checks that indices lie in [0, `bound`).
checked_indices add_index_check(builder& into, std::string_view who, const operand& indices,
                                index_t bound);

/// The later of two limits that have the same axes and equally many lengths, and do not rise.
limit add_longer(builder& into, const limit& a, const limit& b);

/// An int64 of rank 0: where `count` indices start among `extent`. A stage may read it as it
/// works out its calls.
operand add_position_check(builder& into, std::string_view who, const operand& position,
                           index_t count, index_t extent);

}  // namespace weft::detail
