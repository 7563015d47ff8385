// What an op's `lower` is given.
#pragma once

#include <weft/backend/abi/builder.hpp>

namespace weft::detail {

struct lowering {
  builder& into;
  shape_span shape;  ///< Of the op's result
  dtype type;
};

}  // namespace weft::detail
