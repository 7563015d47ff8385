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

/// One piece of a message: text, a number or a shape. It borrows what it is given.
struct phrase {
  phrase(const char* words) : phrase(std::string_view(words)) {}
  phrase(const std::string& words) : phrase(std::string_view(words)) {}
  phrase(std::string_view words) : kind(text), characters(words) {}
  phrase(std::signed_integral auto number) : kind(whole), signed_number(number) {}
  phrase(std::unsigned_integral auto number) : kind(natural), unsigned_number(number) {}
  phrase(double number) : kind(real), real_number(number) {}
  phrase(std::span<const std::int64_t> items) : kind(shape), extents(items) {}

  enum { text, whole, natural, real, shape } kind;
  union {
    std::string_view characters;
    std::int64_t signed_number;
    std::uint64_t unsigned_number;
    double real_number;
    std::span<const std::int64_t> extents;
  };
};

std::string join(std::initializer_list<phrase> pieces);
[[noreturn]] void throw_error(std::string_view who, std::initializer_list<phrase> pieces);

inline namespace WEFT_BUILD {

/// The pieces as one string. Shapes print as [2, 3].
template <class... Pieces>
std::string text(const Pieces&... pieces) {
  return join({phrase(pieces)...});
}

/// Throws `weft::error` with the message "<who>: <pieces>".
template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view who, const Pieces&... pieces) {
  throw_error(who, {phrase(pieces)...});
}

}  // namespace WEFT_BUILD
}  // namespace detail
}  // namespace weft
