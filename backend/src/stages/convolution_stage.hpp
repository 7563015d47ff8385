// The two stages that compute a convolution with the product kernels. Both take `filters` as
// [groups, filters, channels, taps].
#pragma once

#include "kernels/gemm/dots.hpp"
#include "stages/window_stage.hpp"

namespace weft::detail {

/// Vectors run along the filters, and the result has its channels last. Unless the filters are
/// `packed` once, they must be stored as [taps, channels, groups, filters], with the last axis
/// filled up to whole vectors. With `pairs`, each float of both is two channels in bfloat16.
operand add_convolution_by_rows(builder& into, const operand& volumes, const operand& filters,
                                const window_grid& grid, bool packed,
                                const dot_kernels* pairs = nullptr);

/// Vectors run along the pixels, and the result has its channels first. Each filter's terms must be
/// one run of [channels, taps].
operand add_convolution_by_panels(builder& into, const operand& volumes, const operand& filters,
                                  const window_grid& grid);

/// Adds the `Stage` for the type of `volumes`.
template <template <class> class Stage>
operand add_window_stage(builder& into, const operand& volumes, const auto&... rest) {
  const auto add = [&](window_stage& added) {
    return into.add(added, volumes.type, added.result_shape());
  };
  return volumes.type == dtype::float64
             ? add(into.make<Stage<double>>(target_of(into), volumes, rest...))
             : add(into.make<Stage<float>>(target_of(into), volumes, rest...));
}

}  // namespace weft::detail
