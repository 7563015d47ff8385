// Numbers for the spatial axes of an image, and the windows that they describe.
#pragma once

#include <weft/backend/abi/window.hpp>
#include <weft/tensor/concepts.hpp>

#include <iterator>
#include <optional>

namespace weft {

/// One number for all spatial axes, one for each, or none: `2`, `{2, 1}`, a range of integers, or
/// `std::nullopt`.
struct spatial {
  constexpr spatial() = default;
  constexpr spatial(std::nullopt_t) {}
  constexpr spatial(std::integral auto all) : values{extent(all).value}, count(1) {}
  constexpr spatial(extent first, extent second) : values{first.value, second.value}, count(2) {}
  constexpr spatial(extent first, extent second, extent third)
      : values{first.value, second.value, third.value}, count(3) {}

  template <class Range>
    requires requires(const Range& each) { extent(*std::begin(each)); }
  constexpr spatial(const Range& each) {
    for (const extent number : each) {
      if (count < std::ssize(values)) values[static_cast<std::size_t>(count)] = number.value;
      ++count;
    }
  }

  constexpr bool has_value() const { return count > 0; }
  constexpr std::span<const index_t> operator*() const {
    return {values.begin(), values.begin() + std::min(count, std::ssize(values))};
  }

  std::array<index_t, detail::max_spatial_axes> values{};
  std::ptrdiff_t count = 0;
};

namespace detail {

struct window_terms {
  spatial kernel, stride, padding, padding_end, dilation;
  int axis;
  bool ceil_mode;
};

/// Throws unless the terms suit images of this shape.
window_grid checked_grid(std::string_view who, shape_span images, const window_terms& terms);

/// The extent of the channel axis.
inline index_t channels_of(shape_span images, const window_grid& grid) {
  return grid.channels_last ? images.back() : images[1];
}

}  // namespace detail
}  // namespace weft
