// The windows that a convolution or a pooling slides over a batch of images.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

inline constexpr int max_spatial_axes = 3;

/// Tap t of window w lies at `w * stride - before + t * dilation`.
struct window_axis {
  bool operator==(const window_axis&) const = default;

  constexpr index_t span() const { return (taps - 1) * dilation + 1; }
  constexpr index_t position(index_t window, index_t tap) const {
    return window * stride - before + tap * dilation;
  }

  /// How many taps of a window lie before `end`.
  constexpr index_t taps_before(index_t window, index_t end) const {
    return std::min(ceil_div(std::max<index_t>(end - position(window, 0), 0), dilation), taps);
  }

  /// How many windows have a tap before `end`.
  constexpr index_t windows_before(index_t tap, index_t end) const {
    return std::min(ceil_div(std::max<index_t>(end - position(0, tap), 0), stride), windows);
  }

  index_t extent = 1;  ///< Of the image
  index_t windows = 1;
  index_t taps = 1;
  index_t stride = 1;
  index_t dilation = 1;
  index_t before = 0;
  index_t after = 0;
};

struct window_grid {
  bool operator==(const window_grid&) const = default;

  constexpr const window_axis& operator[](int axis) const { return axes.begin()[axis]; }
  constexpr index_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  constexpr index_t windows() const { return axes[0].windows * axes[1].windows * axes[2].windows; }

  /// The shape of a result or, by `window_axis::extent`, of an image.
  constexpr dims shape_for(index_t batch, index_t channels,
                           index_t window_axis::* count = &window_axis::windows) const {
    dims shape(1, batch);
    for (int axis = max_spatial_axes - rank; axis < max_spatial_axes; ++axis)
      shape.push_back((*this)[axis].*count);
    shape.insert(channels_last ? rank + 1 : 1, channels);
    return shape;
  }

  std::array<window_axis, max_spatial_axes> axes;  ///< The last `rank` are the image's
  int rank = 0;
  bool channels_last = false;
};

/// What becomes of the taps of one channel.
enum class window_rule {
  weighted_sum,
  maximum,
  mean,
  padded_mean,  ///< The padding counts, as zeros
};

}  // namespace weft::detail
