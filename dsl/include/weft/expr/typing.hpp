// Which element types may meet in one op, and what they promote to.
#pragma once

#include <weft/backend/abi/elementwise_op.hpp>
#include <weft/tensor/concepts.hpp>

#include <algorithm>
#include <tuple>
#include <utility>

namespace weft::detail {

/// In order of promotion. int32 widens to int64; no other two kinds of number mix.
enum class type_class { none, boolean, int32, int64, uint64, float32, float64, clash };

template <class T, class Read = compute_t<T>>
inline constexpr type_class class_of = std::same_as<Read, bool>            ? type_class::boolean
                                       : std::same_as<Read, std::int32_t>  ? type_class::int32
                                       : std::same_as<Read, std::uint64_t> ? type_class::uint64
                                       : std::integral<Read>               ? type_class::int64
                                       : std::same_as<Read, float>         ? type_class::float32
                                                                           : type_class::float64;

/// Whether an expression has its real type only from numbers, as `where(mask, 0.0, -1e9)` does.
/// Like them, it follows the tensors beside it.
template <class E>
inline constexpr bool is_weak = false;

struct operand_class {
  type_class type = type_class::none;
  bool is_number = false;
};

template <class X>
inline constexpr operand_class operand_class_of{};
template <expression X>
inline constexpr operand_class operand_class_of<X>{class_of<element_of<X>>,
                                                   is_weak<std::remove_cvref_t<X>>};
template <number X>
inline constexpr operand_class operand_class_of<X>{
    // A `size_t` is just a count, and should not keep its result from meeting signed tensors.
    class_of<std::remove_cvref_t<X>> == type_class::uint64 ? type_class::int64
                                                           : class_of<std::remove_cvref_t<X>>,
    true};

/// The type in which an op with this rule reads its operands. Numbers follow the tensors.
constexpr type_class common_class(typing rule, std::initializer_list<operand_class> operands) {
  using enum type_class;
  if (rule == typing::logical) return boolean;
  type_class tensors = none;
  type_class numbers = none;
  bool is_condition = rule == typing::selection;
  for (const auto [type, is_number] : operands) {
    if (std::exchange(is_condition, false)) continue;
    if (is_number) {
      numbers = std::max(numbers, type);
    } else {
      const bool mixes = std::min(tensors, type) > boolean && tensors != type;
      tensors = mixes && std::max(tensors, type) > int64 ? clash : std::max(tensors, type);
    }
  }
  type_class common = tensors;
  if (tensors <= boolean) common = std::max(tensors, numbers);
  if (common <= uint64 && numbers > uint64) return clash;
  if (rule == typing::predicate && common <= uint64) return float32;
  return common <= boolean && rule != typing::selection ? int32 : common;
}

template <type_class Class>
using type_for = std::tuple_element_t<
    static_cast<std::size_t>(Class),
    std::tuple<float, bool, std::int32_t, std::int64_t, std::uint64_t, float, double, float>>;

template <typing Rule, class... Operands>
struct promotion {
  static constexpr type_class common = common_class(Rule, {operand_class_of<Operands>...});
  static constexpr bool agrees = common != type_class::clash;
  static constexpr bool suits = Rule != typing::real || common >= type_class::float32;

  using operand_type = type_for<common>;
  using result_type = std::conditional_t<Rule == typing::comparison || Rule == typing::predicate,
                                         bool, operand_type>;

  /// The type in which the operand at this position is read.
  template <std::size_t Position>
  using type_at =
      std::conditional_t<Rule == typing::selection && Position == 0, bool, operand_type>;
};

/// float or double, for operands that `WEFT_REQUIRE_REAL` has accepted.
template <class... Operands>
using real_t = typename promotion<typing::real, Operands...>::operand_type;

}  // namespace weft::detail
