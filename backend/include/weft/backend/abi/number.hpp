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

constexpr bool is_nan_number(double x) {
  return std::bit_cast<std::uint64_t>(x) << 1 > std::uint64_t{0x7FF} << 53;
}

/// The type in which a real number is compared with the limits of an element.
template <class Number>
using wide_t = std::conditional_t<std::same_as<Number, long double>, Number, double>;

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
    // The highest int64_t rounds up as a double, and then stands for itself.
    const wide_t<Number> wide = x;
    return !is_finite_number(static_cast<double>(x)) ||
           (wide - static_cast<wide_t<Number>>(range::min()) > -1 &&
            wide - static_cast<wide_t<Number>>(range::max()) < 1);
  } else {
    return !is_finite_number(static_cast<double>(x)) ||
           is_finite_number(static_cast<double>(static_cast<T>(x)));
  }
}

/// `x` as `cast` would convert it. Throws in the name of `who` unless it fits.
template <element T, class Number>
constexpr T number_as(std::string_view who, Number x) {
  if (!fits<T>(x)) {
    using printed = std::conditional_t<std::integral<Number>, decltype(+x), double>;
    fail(who, "the number ", static_cast<printed>(x), " does not fit ", name_of(dtype_of<T>));
  }
  if constexpr (integer<T> && !std::integral<Number>) {
    using range = std::numeric_limits<T>;
    const auto real = static_cast<double>(x);
    const bool is_negative = std::bit_cast<std::int64_t>(real) < 0;
    if (!is_finite_number(real))
      return is_nan_number(real) ? 0 : is_negative ? range::min() : range::max();
    const wide_t<Number> wide = x;
    return wide < static_cast<wide_t<Number>>(range::max()) ? static_cast<T>(wide) : range::max();
  } else {
    return static_cast<T>(x);
  }
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
