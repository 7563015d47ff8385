// Formats the pieces of error messages.
#include <weft/error.hpp>

#include <array>
#include <charconv>
#include <utility>

namespace weft::detail {

namespace {

void append(std::string& words, auto number) {
  std::array<char, 32> digits{};
  words.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void append(std::string& words, const phrase& piece) {
  switch (piece.kind) {
    case phrase::text: words += piece.characters; return;
    case phrase::whole: return append(words, piece.signed_number);
    case phrase::natural: return append(words, piece.unsigned_number);
    case phrase::real: return append(words, piece.real_number);
    case phrase::shape: break;
  }
  words += '[';
  for (const char* comma = ""; const std::int64_t extent : piece.extents)
    append(words += std::exchange(comma, ", "), extent);
  words += ']';
}

}  // namespace

std::string join(std::initializer_list<phrase> pieces) {
  std::string result;
  for (const phrase& piece : pieces) append(result, piece);
  return result;
}

void throw_error(std::string_view who, std::initializer_list<phrase> pieces) {
  throw error(text(who, ": ", join(pieces)));
}

}  // namespace weft::detail
