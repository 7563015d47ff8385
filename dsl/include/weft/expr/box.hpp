// Shared ownership that is quick to compile.
#pragma once

#include <memory>

namespace weft::detail {

/// Shares one object of any type. `std::make_shared` instantiates some seventy functions for each
/// type, which would be a fifth of all that a model compiles; this takes one.
class box {
 public:
  /// Takes over what `new` has made.
  template <class T>
  explicit box(const T* made) : box(made, destroy<T>) {}

  box(const box&) noexcept;
  box(box&&) noexcept;
  box& operator=(const box&) noexcept;
  box& operator=(box&&) noexcept;
  ~box();

  const std::shared_ptr<const void>& owner() const { return owner_; }
  const void* get() const { return owner_.get(); }

 private:
  box(const void* made, void (*deleter)(const void*));

  template <class T>
  static void destroy(const void* made) {
    delete static_cast<const T*>(made);
  }

  std::shared_ptr<const void> owner_;
};

}  // namespace weft::detail
