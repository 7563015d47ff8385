// A matrix of weights, laid out for products on any instruction set.
//
// Its columns are cut into panels of 64, which follow one another in memory. A panel is rows of
// words, with a word for each column. A word holds one or more terms of its column, as a
// dot-product instruction takes them. In a quantized panel, each group of terms starts with a row
// of scales.
#pragma once

#include <weft/backend/abi/plan.hpp>

namespace weft::detail {

inline constexpr index_t packed_columns = 64;

/// Kernels read whole panels, so this much must be readable after the last and narrowest.
inline constexpr index_t packed_slack_bytes = packed_columns * 8;

enum class weight_format { float64, float32, float16, bfloat16, int8, int4 };

/// The format that holds a real type exactly.
constexpr weight_format format_for(dtype type) {
  switch (type) {
    case dtype::float64: return weight_format::float64;
    case dtype::float16: return weight_format::float16;
    case dtype::bfloat16: return weight_format::bfloat16;
    default: return weight_format::float32;
  }
}

constexpr std::string_view name_of(weight_format format) {
  constexpr std::string_view names[] = {"double",   "float",  "float16",
                                        "bfloat16", "8 bits", "4 bits"};
  return names[static_cast<std::size_t>(format)];
}

struct word_layout {
  /// Where a term starts. Of eight, the first four are the low halves of the bytes.
  constexpr int first_bit(int term) const {
    return terms == 8 ? term % 4 * 8 + term / 4 * 4 : term * bits();
  }
  constexpr int bits() const { return bytes * 8 / terms; }
  constexpr bool is_quantized() const { return bias > 0; }

  int bytes;
  int terms;
  int bias = 0;  ///< Added to a quantized term, so that it is stored without a sign
};

constexpr word_layout words_of(weight_format format) {
  constexpr word_layout layouts[] = {{8, 1}, {4, 1}, {2, 1}, {4, 2}, {4, 4, 128}, {4, 8, 8}};
  return layouts[static_cast<std::size_t>(format)];
}

/// Some of the columns of one panel.
struct packed_panel {
  /// The first row of the group that holds a term.
  std::byte* group_of(index_t term) const { return data + term / group * group_rows * row_bytes; }

  std::byte* data;
  index_t row_bytes;
  index_t group;
  index_t group_rows;
};

struct packed_matrix {
  bool operator==(const packed_matrix&) const = default;

  /// The type of its terms once they are widened.
  dtype type() const { return format == weight_format::float64 ? dtype::float64 : dtype::float32; }

  /// The rows that so many terms of one group take.
  index_t rows_for(index_t terms) const {
    const word_layout words = words_of(format);
    return ceil_div(terms, words.terms) + (words.is_quantized() && terms > 0 ? 1 : 0);
  }
  index_t column_bytes() const {
    return (depth / group * rows_for(group) + rows_for(depth % group)) * words_of(format).bytes;
  }
  index_t bytes() const { return columns * column_bytes(); }

  /// From `column` to the end of its panel.
  packed_panel panel(index_t column) const {
    const index_t first = column / packed_columns * packed_columns, size = words_of(format).bytes;
    return {data + first * column_bytes() + (column - first) * size,
            std::min(packed_columns, columns - first) * size, group, rows_for(group)};
  }

  weight_format format;
  index_t depth;
  index_t columns;
  index_t group = std::max<index_t>(depth, 1);  ///< The terms that share a scale
  std::byte* data = nullptr;
};

/// Adds the stages that write `x` to `to`. Each element of the result, one for each panel, is the
/// row-major position of its first term that cannot be quantized, or the size of `x`.
operand add_packing(builder& into, const operand& x, const packed_matrix& to);

/// The terms of a matrix, widened. Products and gathers read the matrix itself instead.
operand add_unpacking(builder& into, const packed_matrix& from);

}  // namespace weft::detail
