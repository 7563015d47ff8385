// Formats the pieces of error messages.
#include <weft/error.hpp>

#include <array>
#include <charconv>

namespace weft::detail {

phrase::phrase(double number) {
  std::array<char, 32> digits{};
  text_.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

phrase::phrase(std::span<const std::int64_t> shape) : text_("[") {
  for (const std::int64_t extent : shape) {
    if (text_.size() > 1) text_ += ", ";
    text_ += std::to_string(extent);
  }
  text_ += ']';
}

std::string join(std::initializer_list<phrase> pieces) {
  std::string result;
  for (const phrase& piece : pieces) result += piece.text();
  return result;
}

}  // namespace weft::detail
