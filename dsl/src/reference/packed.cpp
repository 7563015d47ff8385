// Reads a packed matrix, one term at a time.
#include <weft/reference/definitions.hpp>

#include <cstring>

namespace weft::detail::plain {
namespace {

template <class T>
T stored_at(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

}  // namespace

array unpacked(const packed_matrix& matrix) {
  const word_layout words = words_of(matrix.format);
  return tabulate({matrix.depth, matrix.columns}, [&](const indices& at) -> double {
    const packed_panel panel = matrix.panel(at[1]);
    const std::byte* const group = panel.group_of(at[0]);
    const index_t term = at[0] % matrix.group;
    const std::byte* const word = group + (matrix.rows_for(term + 1) - 1) * panel.row_bytes;
    const int bit = words.first_bit(static_cast<int>(term % words.terms));
    switch (matrix.format) {
      case weight_format::float64: return stored_at<double>(word);
      case weight_format::float32: return stored_at<float>(word);
      case weight_format::float16: return stored_at<float16>(word);
      case weight_format::bfloat16: return stored_at<bfloat16>(word + bit / 8);
      default: break;
    }
    const int field = stored_at<std::uint8_t>(word + bit / 8) >> bit % 8 & (2 * words.bias - 1);
    return static_cast<float>(field - words.bias) * stored_at<float>(group);
  });
}

}  // namespace weft::detail::plain
