// A value, or the error that prevented it.
#pragma once

#include <weft/error.hpp>

#include <utility>
#include <variant>

namespace weft {

/// The core of `std::expected<T, weft::error>`, except that every access is checked: asking a
/// failure for its value throws the error that it holds.
template <class T>
class [[nodiscard]] result {
 public:
  result(T value) : state_(std::move(value)) {}
  result(weft::error failure) : state_(std::move(failure)) {}

  bool has_value() const { return std::holds_alternative<T>(state_); }
  explicit operator bool() const { return has_value(); }

  const T& value() const& {
    throw_if_failed();
    return std::get<T>(state_);
  }

  T value() && {
    throw_if_failed();
    return std::get<T>(std::move(state_));
  }

  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(*this).value(); }
  const T* operator->() const { return &value(); }

  /// Throws if there is a value.
  const weft::error& error() const {
    if (has_value()) detail::fail("result", "holds a value, not an error");
    return std::get<weft::error>(state_);
  }

 private:
  void throw_if_failed() const {
    if (!has_value()) throw weft::error(std::get<weft::error>(state_));
  }

  std::variant<T, weft::error> state_;
};

}  // namespace weft
