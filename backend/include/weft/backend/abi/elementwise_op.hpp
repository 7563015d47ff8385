// What a generated loop knows of an elementwise op.
#pragma once

#include <weft/element.hpp>

#include <string_view>

namespace weft {

/// Which operand types an elementwise op takes, and what it gives.
enum class typing {
  arithmetic,  ///< Numbers of one type, to that type
  real,        ///< float or double, to that type
  comparison,  ///< Numbers of one type, to bool
  predicate,   ///< Any number, read as a real one, to bool
  logical,     ///< Truth values, to bool
  selection,   ///< A truth value and two values of one type, to that type
};

/// The base of every elementwise op's tag. The tag adds a `name`, and any parameters as members.
template <typing Rule = typing::real>
struct elementwise_op {
  static constexpr typing rule = Rule;
  static constexpr int cost = 1;         ///< Roughly, in vector multiply-adds
  static constexpr bool wide = false;    ///< Its vector code needs 64-bit lanes
  static constexpr bool scalar = false;  ///< It handles one element at a time
};

}  // namespace weft
