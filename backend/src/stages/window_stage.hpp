// What the stages that slide windows over images share.
#pragma once

#include "ir/builder.hpp"
#include "ir/task.hpp"

namespace weft::detail {

/// Neighbouring windows on one axis, and the taps that they have within the image.
struct window_run {
  index_t first = 0;
  index_t count = 0;
  index_t first_tap = 0;
  index_t taps = 0;
  index_t padded_taps = 0;  ///< With those in the padding
};

/// Windows that all lose the same taps to the border.
using window_block = std::array<window_run, max_spatial_axes>;

/// The longest run that starts with window `first`, and ends by `end`.
window_run run_from(const window_axis& along, index_t first, index_t end);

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

  /// Takes over the padding that a value of the result's shape has on spatial axes.
  void pad_like(const padded_operand& results, bool channels_last);

  dims result_shape() const {
    return grid.shape_for(domain[on::batch], domain[on::group] * domain[on::filter]);
  }

  const window_grid grid;

 protected:
  ~window_stage() = default;

  /// The map of [N, depth, height, width, C], whose axis `within` counts a group's part of C.
  per_axis<axis_map> map_of(const operand& volumes, int within) const;

  /// The same for all of a value in the grid's layout.
  per_axis<axis_map> map_of_whole(const dims& shape, int within) const;

  /// The bytes from `work.address` of an image to its element at these spatial indices.
  static index_t offset_of(const task& work, const port& image,
                           const std::array<index_t, max_spatial_axes>& at);

  /// Cuts a task into parts of at most `steps` indices on each axis, in row-major order.
  static void for_each_part(const task& work, const dims& steps, const auto& visit) {
    const auto end = [&](int axis) { return work.first[axis] + work.extent[axis]; };
    task part = work;
    for (int axis = volume(work.extent) > 0 ? 0 : -1; axis >= 0;) {
      for (; axis <= on::tap; ++axis)
        part.extent[axis] = std::min(steps[axis], end(axis) - part.first[axis]);
      visit(part);
      while (--axis >= 0 && (part.first[axis] += steps[axis]) >= end(axis))
        part.first[axis] = work.first[axis];
    }
  }

  /// Cuts the windows of a task into blocks.
  void for_each_block(const task& work, const auto& visit) const {
    window_block windows;
    const auto in_runs = [&](int axis, const auto& within) {
      const index_t end = work.first[axis] + work.extent[axis];
      window_run& next = windows.begin()[axis - on::depth];
      for (index_t first = work.first[axis]; first < end; first += next.count) {
        next = run_from(grid[axis - on::depth], first, end);
        within();
      }
    };
    in_runs(on::depth,
            [&] { in_runs(on::height, [&] { in_runs(on::width, [&] { visit(windows); }); }); });
  }

  /// Asks for tiles of enough pixels to pay for reading the filters, from the axis `outermost` on.
  void prefer_many_pixels(int outermost);

 private:
  std::array<halo, on::group> halos_;
};

/// An image of either layout as [N, depth, height, width, C].
operand as_volumes(operand x, const window_grid& grid);

/// The stage in which each output reads one channel. `filters` is null for a pooling.
operand add_stencil(builder& into, operand volumes, const operand* filters, window_grid grid,
                    window_rule rule);

}  // namespace weft::detail
