// Turns a number that the user gives into an element, unless the element cannot hold it.
#pragma once

#include <weft/element.hpp>
#include <weft/error.hpp>

#include <bit>
#include <utility>

namespace weft::detail {

inline namespace WEFT_BUILD {

/// Looks at the bits, since -ffast-math would fold a comparison.
constexpr bool is_finite_number(double x) {
  return (std::bit_cast<std::uint64_t>(x) << 1 >> 53) != 0x7FF;
}

/// Whether `x` is within the range of `T`, once it has been rounded or truncated. Infinities and
/// NaN always are: they convert as `cast` has it.
template <element T, class Number>
constexpr bool fits(Number x) {
  using range = std::numeric_limits<T>;
  if constexpr (std::same_as<T, bool>) {
    return true;
  } else if constexpr (integer<T> && std::integral<Number>) {
    return std::cmp_greater_equal(+x, +range::min()) && std::cmp_less_equal(+x, +range::max());
  } else if constexpr (integer<T>) {
    const auto wide = static_cast<double>(x);
    const auto lowest = static_cast<double>(range::min());
    const double past_highest = 2 * static_cast<double>(range::max() / 2 + 1);
    return !is_finite_number(wide) || (wide - lowest > -1 && wide < past_highest);
  } else {
    return !is_finite_number(static_cast<double>(x)) ||
           is_finite_number(static_cast<double>(static_cast<T>(x)));
  }
}

/// `x` as `cast` would convert it. Throws in the name of `who` unless it fits.
template <element T, class Number>
T number_as(std::string_view who, Number x) {
  if (!fits<T>(x)) {
    using printed = std::conditional_t<std::integral<Number>, decltype(+x), double>;
    fail(who, "the number ", static_cast<printed>(x), " does not fit ", name_of(dtype_of<T>));
  }
  if constexpr (integer<T> && !std::integral<Number>) {
    const auto wide = static_cast<double>(x);
    if (is_finite_number(wide)) return static_cast<T>(wide);
    const bool is_nan = std::bit_cast<std::uint64_t>(wide) << 12 != 0;
    return is_nan ? 0 : wide < 0 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  } else {
    return static_cast<T>(x);
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
