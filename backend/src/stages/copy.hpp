// Copies and fills, as other stages and the scheduler need them.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// A stage that copies `x`, converted to `type`. The caller adds it to the graph.
stage& make_copy(builder& into, std::string_view name, const operand& x, dtype type);

/// A copy of `x` whose last axis is contiguous, and followed by `spare` zeros.
operand with_spare_room(builder& into, const operand& x, index_t spare);

/// Clears a box of `output` that starts where the task's does.
void fill_with_zeros(const task& work, const port& output, const dims& box);

/// Writes `element` to the part of the task's box that is not live, on its first `rank` axes.
/// `element` must outlive the stage.
void fill_padding(const task& work, int rank, const port& output, const void* element);

}  // namespace weft::detail
