// The stage that runs a generated elementwise loop.
#pragma once

#include "graph/graph.hpp"

namespace weft::detail {

/// A stage for `body`, all of whose inputs stream. The caller gives it its one input and adds it.
stage& make_loop_stage(graph& stages, const loop_body& body, const dims& shape);

}  // namespace weft::detail
