// The stage that computes a convolution as a matrix product.
#pragma once

#include "stages/window_stage.hpp"

namespace weft::detail {

/// `filters` is [groups, filters, channels, taps]. The grid's layout is the result's. With
/// channels first, each filter's terms must be one run of [channels, taps]; with channels last, of
/// [taps, channels], unless they are `packed` once.
operand add_unfolded_product(builder& into, const operand& volumes, const operand& filters,
                             const window_grid& grid, bool packed);

}  // namespace weft::detail
