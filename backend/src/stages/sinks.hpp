// Turns the sinks that lowering has collected into the last stages of a graph.
#pragma once

#include "ir/builder.hpp"

namespace weft::detail {

/// Throws if destinations overlap each other, or in a plan a constant.
void add_sink_stages(builder& into);

}  // namespace weft::detail
