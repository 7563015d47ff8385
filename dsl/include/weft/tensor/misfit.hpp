// The compile error for static shapes that do not fit together: one sentence, with the extents.
#pragma once

#include <weft/backend/abi/shape.hpp>

namespace weft::detail {

/// Text that is put together while a file compiles.
struct sentence {
  constexpr std::size_t size() const { return std::string_view(text).size(); }
  constexpr const char* data() const { return text; }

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

#if __cpp_static_assert >= 202306L
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"
template <sentence Message>
struct misfit {
  static constexpr sentence message = Message;
  static_assert(Message.size() == 0, message);
};
#pragma GCC diagnostic pop
#else
/// Never defined. C++20 takes only literals in `static_assert`, but compilers quote a type.
template <sentence Message>
struct misfit;
#endif

}  // namespace weft::detail
