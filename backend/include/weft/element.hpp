// Element types, as concepts for compile time and as `dtype` for run time.
#pragma once

#include <weft/half.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace weft {

/// Extents, strides and indices.
using index_t = std::int64_t;

inline constexpr std::size_t max_rank = 8;

/// Stands for an extent that is not known until run time.
inline constexpr index_t dynamic = -1;

template <class T>
concept half_precision = std::same_as<T, float16> || std::same_as<T, bfloat16>;

template <class T>
concept real_element = std::same_as<T, float> || std::same_as<T, double> || half_precision<T>;

/// The types that tensors hold: the real ones, `bool` and every standard integer type.
template <class T>
concept element = real_element<T> || (std::integral<T> && sizeof(T) <= 8);

/// Another name for `element`.
template <class T>
concept storable = element<T>;

namespace detail {

/// An element that is a whole number. `bool` is not.
template <class T>
concept integer = element<T> && std::integral<T> && !std::same_as<T, bool>;

template <class T>
struct computed_as {
  using type = std::conditional_t<half_precision<T>, float, T>;
};
template <integer T>
struct computed_as<T> {
  static constexpr int bits = std::numeric_limits<T>::digits;
  using type = std::conditional_t<(bits < 32), std::int32_t,
                                  std::conditional_t<(bits < 64), std::int64_t, std::uint64_t>>;
};

}  // namespace detail

/// The type in which an element is read: float for the half formats, and for an integer the first
/// of `int32_t`, `int64_t` and `uint64_t` that holds all its values.
template <class T>
using compute_t = typename detail::computed_as<T>::type;

// clang-format off
enum class dtype : std::uint8_t {
  boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
  float16, bfloat16, float32, float64
};
// clang-format on

template <element T>
inline constexpr dtype dtype_of = [] {
  if (std::same_as<T, bool>) return dtype::boolean;
  if (std::same_as<T, float16>) return dtype::float16;
  if (std::same_as<T, bfloat16>) return dtype::bfloat16;
  if (std::same_as<T, float>) return dtype::float32;
  if (std::same_as<T, double>) return dtype::float64;
  const dtype narrowest = std::is_signed_v<T> ? dtype::int8 : dtype::uint8;
  return static_cast<dtype>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
}();

/// Calls `visitor(T{})` with the C++ type that `type` names.
template <class Visitor>
constexpr decltype(auto) visit_dtype(dtype type, Visitor&& visitor) {
  switch (type) {
    case dtype::boolean: return visitor(bool{});
    case dtype::int8: return visitor(std::int8_t{});
    case dtype::int16: return visitor(std::int16_t{});
    case dtype::int32: return visitor(std::int32_t{});
    case dtype::int64: return visitor(std::int64_t{});
    case dtype::uint8: return visitor(std::uint8_t{});
    case dtype::uint16: return visitor(std::uint16_t{});
    case dtype::uint32: return visitor(std::uint32_t{});
    case dtype::uint64: return visitor(std::uint64_t{});
    case dtype::float16: return visitor(float16{});
    case dtype::bfloat16: return visitor(bfloat16{});
    case dtype::float32: return visitor(float{});
    case dtype::float64: break;
  }
  return visitor(double{});
}

constexpr index_t size_of(dtype type) {
  return visit_dtype(type, [](auto zero) { return index_t{sizeof zero}; });
}

constexpr std::string_view name_of(dtype type) {
  constexpr std::string_view names[] = {"bool",     "int8",   "int16",  "int32",  "int64",
                                        "uint8",    "uint16", "uint32", "uint64", "float16",
                                        "bfloat16", "float",  "double"};
  return names[static_cast<std::size_t>(type)];
}

namespace detail {

/// The C++ type that a `dtype` names.
template <dtype Type>
using type_of = std::tuple_element_t<
    static_cast<std::size_t>(Type),
    std::tuple<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, float16, bfloat16, float, double>>;

/// `compute_t` at run time.
constexpr dtype compute_type(dtype type) {
  return visit_dtype(type, []<class T>(T) { return dtype_of<compute_t<T>>; });
}

}  // namespace detail
}  // namespace weft
