// How exactly a product must be computed.
#pragma once

#include <string_view>

namespace weft {

/// A permission: where the CPU gains nothing from it, a product is computed more exactly.
enum class precision {
  full,
  bfloat16,  ///< Both operands may be rounded to bfloat16. Sums are in float.
  int8,      ///< Against quantized weights, each row may be quantized too, group by group.
};

constexpr std::string_view name_of(precision allowed) {
  return allowed == precision::full ? "full" : allowed == precision::int8 ? "int8" : "bfloat16";
}

}  // namespace weft
