// What an op's `lower` is given.
#pragma once

#include <weft/backend/abi/builder.hpp>
#include <weft/backend/routine/builder.hpp>

namespace weft::detail {

/// One `lower` serves both builders: of a graph at run time, and of a routine at compile time.
template <class Builder>
struct basic_lowering {
  Builder& into;
  shape_span shape;  ///< Of the op's result
  dtype type;
};

using lowering = basic_lowering<builder>;

}  // namespace weft::detail
