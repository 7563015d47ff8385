// What the stages that slide windows over images share.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// Its domain has the axes that `on` names, whatever the layout. Input 0 is the image, and input 1,
/// if there is one, the filters.
class window_stage : public stage {
 public:
  /// `filter` and `channel` count the outputs and inputs within a group.
  struct on {
    enum : int { batch, depth, height, width, group, filter, channel, tap };
  };

  /// `x` is [N, depth, height, width, C]. The result has the grid's layout.
  window_stage(std::pmr::memory_resource* arena, std::string_view title, const operand& x,
               const window_grid& windows, index_t groups, index_t filters);

  /// `filters` is [groups, filters, channels, taps].
  void read_filters(const operand& filters);

  dims result_shape() const {
    return grid.shape_for(domain[on::batch], domain[on::group] * domain[on::filter]);
  }

  const window_grid grid;

 protected:
  ~window_stage() = default;

  /// The bytes from `work.address` of the image to its element at these spatial indices.
  index_t offset_of(const task& work, const std::array<index_t, max_spatial_axes>& at) const;

 private:
  std::array<halo, on::group> halos_;
};

/// An image of either layout as [N, depth, height, width, C].
operand as_volumes(operand x, const window_grid& grid);

/// The stage in which each output reads one channel. `filters` is null for a pooling.
operand add_stencil(builder& into, const operand& volumes, const operand* filters,
                    const window_grid& grid, window_rule rule);

}  // namespace weft::detail
