// Shapes and strides of run-time rank, and the checks that every op shares. Shape rules also run
// while a file compiles, where an extent may be `dynamic` and `fail` ends the constant expression.
#pragma once

#include <weft/element.hpp>
#include <weft/error.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

namespace weft::detail {

/// A stage may add one axis to those of its tensors, such as the one a product sums over. The
/// last is never used, and stands in where a loop needs an axis that goes nowhere.
inline constexpr int max_axes = static_cast<int>(max_rank) + 2;

using shape_span = std::span<const index_t>;

/// One `T` for each axis, held inline. Entries past the rank are `T{}`.
template <class T>
class per_axis {
 public:
  per_axis() = default;
  constexpr per_axis(int rank, const T& value) : rank_(rank) {
    for (int axis = 0; axis < rank; ++axis) (*this)[axis] = value;
  }
  constexpr per_axis(std::span<const T> items) : rank_(static_cast<int>(items.size())) {
    for (int axis = 0; axis < rank_; ++axis) (*this)[axis] = items[static_cast<std::size_t>(axis)];
  }
  template <std::size_t Rank>
  constexpr per_axis(const std::array<T, Rank>& items) : per_axis(std::span<const T>(items)) {}

  constexpr int rank() const { return rank_; }
  constexpr T& operator[](int axis) { return items_[static_cast<std::size_t>(axis)]; }
  constexpr const T& operator[](int axis) const { return items_[static_cast<std::size_t>(axis)]; }
  constexpr T& back() { return (*this)[rank_ - 1]; }
  constexpr const T& back() const { return (*this)[rank_ - 1]; }
  constexpr T* begin() { return items_.data(); }
  constexpr T* end() { return begin() + rank_; }
  constexpr const T* begin() const { return items_.data(); }
  constexpr const T* end() const { return begin() + rank_; }

  constexpr void push_back(const T& item) { (*this)[rank_++] = item; }

  // These pass items along, since a loop that shifts them would become a slow call to memmove.
  constexpr void insert(int axis, T item) {
    for (++rank_; axis < rank_; ++axis) std::swap(item, (*this)[axis]);
  }
  constexpr T erase(int axis) {
    T item{};
    for (int later = --rank_; later >= axis; --later) std::swap(item, (*this)[later]);
    return item;
  }

  friend constexpr bool operator==(const per_axis& a, const per_axis& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (!(a[axis] == b[axis])) return false;
    }
    return true;
  }

 private:
  std::array<T, max_axes> items_{};
  int rank_ = 0;
};

using dims = per_axis<index_t>;

constexpr index_t ceil_div(index_t a, index_t b) { return b == 1 ? a : (a + b - 1) / b; }
constexpr index_t round_up(index_t a, index_t multiple) { return ceil_div(a, multiple) * multiple; }

constexpr bool is_dynamic(index_t extent) {
  return std::is_constant_evaluated() && extent == dynamic;
}
constexpr bool may_equal(index_t a, index_t b) { return a == b || is_dynamic(a) || is_dynamic(b); }

/// The number of elements of a shape that `checked_volume` has accepted.
constexpr index_t volume(shape_span shape) {
  index_t product = 1;
  for (const index_t extent : shape) {
    if (is_dynamic(extent)) return dynamic;
    product *= extent;
  }
  return product;
}

[[noreturn]] void fail_to_broadcast(std::string_view who, std::initializer_list<shape_span> shapes);

inline namespace WEFT_BUILD {

/// The number of elements. Throws for a negative extent or a size that 64 bits cannot address.
constexpr index_t checked_volume(std::string_view who, shape_span shape) {
  // Leaves room to turn any count or stride into bytes, also when another extent is zero.
  constexpr index_t limit = std::numeric_limits<index_t>::max() / 64;
  index_t product = 1;
  for (const index_t extent : shape) {
    if (extent < 0 && !is_dynamic(extent)) fail(who, "shape ", shape, " has a negative extent");
    if (__builtin_mul_overflow(product, extent > 1 ? extent : 1, &product) || product > limit)
      fail(who, "shape ", shape, " has too many elements");
  }
  return volume(shape);
}

/// `axis` counted from the front. Throws if a tensor of this rank has no such axis.
constexpr int checked_axis(std::string_view who, index_t axis, std::size_t rank) {
  const auto count = static_cast<index_t>(rank);
  if (axis < -count || axis >= count) fail(who, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

/// Widens `extent` by NumPy's rule. Returns whether `other` then broadcasts to it.
constexpr bool widen(index_t& extent, index_t other) {
  if (extent == 1 || (is_dynamic(extent) && other != 1)) extent = other;
  return other == 1 || may_equal(extent, other);
}

/// Widens `result`, which starts as ones. Throws if the shapes do not broadcast.
constexpr void broadcast_shapes(std::string_view who, std::initializer_list<shape_span> shapes,
                                std::span<index_t> result) {
  for (const shape_span shape : shapes) {
    index_t* extent = result.data() + (result.size() - shape.size());
    for (const index_t other : shape) {
      if (!widen(*extent++, other)) fail_to_broadcast(who, shapes);
    }
  }
  checked_volume(who, result);
}

/// Whether `from`, of no higher rank, broadcasts to `to`.
constexpr bool stretches_to(shape_span from, shape_span to) {
  const index_t* wanted = to.data() + (to.size() - from.size());
  for (const index_t extent : from) {
    if (!may_equal(extent, *wanted++) && extent != 1) return false;
  }
  return true;
}

}  // namespace WEFT_BUILD

/// Row-major strides, in units of `step`.
constexpr dims dense_strides(shape_span shape, index_t step = 1) {
  dims strides(shape);
  for (int axis = strides.rank() - 1; axis >= 0; --axis) {
    const index_t extent = std::max<index_t>(strides[axis], 1);
    strides[axis] = step;
    step *= extent;
  }
  return strides;
}

template <std::size_t Rank>
constexpr std::array<index_t, Rank> to_array(shape_span items) {
  std::array<index_t, Rank> result{};
  std::copy_n(items.begin(), Rank, result.begin());
  return result;
}

/// Uninitialised memory that starts on a cache line. Never null.
std::shared_ptr<void> allocate(index_t bytes);

}  // namespace weft::detail
