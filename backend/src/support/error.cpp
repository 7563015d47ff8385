// Formats the pieces of error messages.
#include <weft/error.hpp>

#include <array>
#include <charconv>

namespace weft::detail {

namespace {

std::string spelled(const phrase& piece) {
  switch (piece.kind) {
    case phrase::text: return std::string(piece.characters);
    case phrase::whole: return std::to_string(piece.signed_number);
    case phrase::natural: return std::to_string(piece.unsigned_number);
    case phrase::real: {
      std::array<char, 32> digits{};
      return {digits.data(), std::to_chars(digits.begin(), digits.end(), piece.real_number).ptr};
    }
    case phrase::shape: break;
  }
  std::string extents;
  for (const std::int64_t extent : piece.extents)
    extents += text(extents.empty() ? "" : ", ", extent);
  return '[' + extents + ']';
}

}  // namespace

std::string join(std::initializer_list<phrase> pieces) {
  std::string result;
  for (const phrase& piece : pieces) result += spelled(piece);
  return result;
}

void throw_error(std::string_view who, std::initializer_list<phrase> pieces) {
  throw error(text(who, ": ", join(pieces)));
}

}  // namespace weft::detail
