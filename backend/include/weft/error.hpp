// The one exception type that weft throws for bad input.
#pragma once

#include <weft/backend/abi/build_tag.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weft {

/// Thrown in every build type. The message names the op, or the file, and the offending values.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// One piece of a message: text, a number or a shape.
class phrase {
 public:
  phrase(const char* text) : text_(text) {}
  phrase(std::string_view text) : text_(text) {}
  phrase(std::string text) : text_(std::move(text)) {}
  phrase(std::integral auto number) : text_(std::to_string(number)) {}
  phrase(double number);
  phrase(std::span<const std::int64_t> shape);

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string join(std::initializer_list<phrase> pieces);

inline namespace WEFT_BUILD {

/// The pieces as one string. Shapes print as [2, 3].
template <class... Pieces>
std::string text(const Pieces&... pieces) {
  return join({phrase(pieces)...});
}

/// Throws `weft::error` with the message "<who>: <pieces>".
template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view who, const Pieces&... pieces) {
  throw error(text(who, ": ", pieces...));
}

}  // namespace WEFT_BUILD
}  // namespace detail
}  // namespace weft
