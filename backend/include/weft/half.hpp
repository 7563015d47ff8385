// The two 16-bit storage formats. Arithmetic on them happens in float.
#pragma once

#include <weft/backend/abi/build_tag.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace weft {

/// A 16-bit binary float. Numbers convert to it by rounding to nearest even; it widens exactly.
template <int ExponentBits>
class basic_half {
 public:
  basic_half() = default;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  WEFT_PER_BUILD constexpr basic_half(Number value) : bits_(narrow(static_cast<double>(value))) {}

  WEFT_PER_BUILD constexpr operator float() const {
    const std::uint32_t sign = (bits_ & 0x8000U) << 16;
    const std::uint32_t magnitude = bits_ & 0x7FFFU;
    const std::uint32_t aligned = magnitude << (23 - fraction_bits);
    if (magnitude >= infinity) return std::bit_cast<float>(sign | 0x7F800000U | aligned);
    if (bias == 127 || magnitude >= (1U << fraction_bits)) {
      return std::bit_cast<float>(sign | (aligned + ((127U - bias) << 23)));
    }
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;  // float16's smallest step
    return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(subnormal));
  }

  WEFT_PER_BUILD constexpr basic_half& operator+=(float x) { return *this = float{*this} + x; }
  WEFT_PER_BUILD constexpr basic_half& operator-=(float x) { return *this = float{*this} - x; }
  WEFT_PER_BUILD constexpr basic_half& operator*=(float x) { return *this = float{*this} * x; }
  WEFT_PER_BUILD constexpr basic_half& operator/=(float x) { return *this = float{*this} / x; }

  static constexpr basic_half from_bits(std::uint16_t bits) {
    return std::bit_cast<basic_half>(bits);
  }
  constexpr std::uint16_t bits() const { return bits_; }

 private:
  static constexpr int fraction_bits = 15 - ExponentBits;
  static constexpr int bias = (1 << (ExponentBits - 1)) - 1;
  static constexpr std::uint32_t infinity = ((1U << ExponentBits) - 1) << fraction_bits;

  // Rounds straight from double, since going through float would round twice.
  WEFT_PER_BUILD static constexpr std::uint16_t narrow(double value) {
    using word = std::uint64_t;
    constexpr word hidden_bit = word{1} << 52;
    const auto bits = std::bit_cast<word>(value);
    const word sign = (bits >> 48) & 0x8000U;
    const word magnitude = bits & ~(word{1} << 63);
    if (magnitude > (word{0x7FF} << 52)) {
      return static_cast<std::uint16_t>(sign | infinity | (1U << (fraction_bits - 1)));
    }
    const int exponent = static_cast<int>(magnitude >> 52) - 1023 + bias;
    const int dropped = std::min(52 - fraction_bits + std::max(1 - exponent, 0), 63);
    const word significand = (magnitude & (hidden_bit - 1)) | hidden_bit;
    const word half_step = (word{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1);
    const word rounded = ((significand + half_step) >> dropped) +
                         (static_cast<word>(std::max(exponent - 1, 0)) << fraction_bits);
    return static_cast<std::uint16_t>(sign | std::min<word>(rounded, infinity));
  }

  std::uint16_t bits_;
};

using float16 = basic_half<5>;   ///< IEEE 754 binary16
using bfloat16 = basic_half<8>;  ///< The upper half of a float

}  // namespace weft

/// The ranges of the half formats.
template <int ExponentBits>
struct std::numeric_limits<weft::basic_half<ExponentBits>> {
  using half = weft::basic_half<ExponentBits>;

  static constexpr bool is_specialized = true;
  static constexpr bool is_signed = true;
  static constexpr bool is_integer = false;
  static constexpr bool has_infinity = true;
  static constexpr bool has_quiet_NaN = true;
  static constexpr int digits = 16 - ExponentBits;

  static constexpr half infinity() { return half::from_bits(0x8000U - (1U << (digits - 1))); }
  static constexpr half quiet_NaN() { return half::from_bits(0x7FFFU); }
  static constexpr half max() {
    return half::from_bits(static_cast<std::uint16_t>(infinity().bits() - 1));
  }
  static constexpr half lowest() { return -max(); }
  static constexpr half min() { return half::from_bits(1U << (digits - 1)); }
  static constexpr half denorm_min() { return half::from_bits(1); }
  static constexpr half epsilon() { return 1.0 / (1 << (digits - 1)); }
};
