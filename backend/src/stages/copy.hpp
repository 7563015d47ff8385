// Copies and fills, as other stages and the scheduler need them.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// A stage that copies `x`, converted to `type`. The caller adds it to the graph.
stage& make_copy(builder& into, std::string_view name, const operand& x, dtype type);

/// Writes `element` to the part of the task's box that is not live, on its first `rank` axes.
/// `element` must outlive the stage.
void fill_padding(const task& work, int rank, const port& output, const void* element);

}  // namespace weft::detail
