// A generated loop as a stage, for the library's own use.
#pragma once

#include "ir/builder.hpp"

namespace weft::detail {

/// A stage that runs `kernel`, which converts its one input. The caller adds it to the graph.
stage& make_conversion_loop(builder& into, std::string_view name, const operand& x,
                            const loop_kernel& kernel);

}  // namespace weft::detail
