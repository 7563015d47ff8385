// Writes a slice at a position that each run reads.
#pragma once

#include "ir/builder.hpp"

namespace weft::detail {

/// Values, and the checked position on `axis` at which they go.
struct placed_values {
  operand values;
  operand start;
  int axis;
};

/// Converts `values` to the type of `whole`, and checks that they fit there.
placed_values place_in(builder& into, std::string_view who, const operand& whole, int axis,
                       const operand& position, const operand& values);

/// A stage over `shape` that writes only the slice.
stage& make_update(builder& into, std::string_view name, const dims& shape,
                   const placed_values& slice);

}  // namespace weft::detail
