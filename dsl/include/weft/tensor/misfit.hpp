// The compile error for static shapes that do not fit together: one sentence, with the extents.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

/// Text that is put together while a file compiles.
struct sentence {
  constexpr std::size_t size() const { return std::string_view(text).size(); }

  constexpr sentence operator+(std::string_view more) const {
    sentence longer = *this;
    std::ranges::copy(more.substr(0, sizeof text - 1 - size()), longer.text + size());
    return longer;
  }

  constexpr sentence operator+(index_t number) const {
    if (number < 0) return *this + "-" + -number;
    const char digit = static_cast<char>('0' + number % 10);
    return (number < 10 ? *this : *this + number / 10) + std::string_view(&digit, 1);
  }

  constexpr sentence with_shape(shape_span shape, std::string_view unknown = "dynamic") const {
    sentence longer = *this + "[";
    for (const index_t& extent : shape) {
      if (&extent != shape.data()) longer = longer + ", ";
      longer = extent == dynamic ? longer + unknown : longer + extent;
    }
    return longer + "]";
  }

  char text[320] = {};
};

#if defined(__clang__)
/// clang quotes a string whole only if it is short, and fills its array.
struct quoted {
  constexpr quoted(const sentence& words) {
    for (std::size_t k = 0, size = words.size(); k < size || k % 32 != 0; ++k) {
      parts[k / 32].text[k % 32] = k < size ? words.text[k] : ' ';
      parts[k / 32].text[32] = 0;
    }
  }

  struct {
    char text[33];
  } parts[10] = {};
};
#else
using quoted = sentence;
#endif

/// Never defined. C++20 takes only literals in `static_assert`, but compilers quote a type.
template <quoted Message>
struct misfit;

}  // namespace weft::detail
