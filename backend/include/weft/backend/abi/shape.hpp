// Shapes and strides of run-time rank, and the checks that every op shares.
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
  per_axis(std::span<const T> items) : rank_(static_cast<int>(items.size())) {
    for (int axis = 0; axis < rank_; ++axis) (*this)[axis] = items[static_cast<std::size_t>(axis)];
  }
  template <std::size_t Rank>
  per_axis(const std::array<T, Rank>& items) : per_axis(std::span<const T>(items)) {}

  int rank() const { return rank_; }
  constexpr T& operator[](int axis) { return items_[static_cast<std::size_t>(axis)]; }
  const T& operator[](int axis) const { return items_[static_cast<std::size_t>(axis)]; }
  T& back() { return (*this)[rank_ - 1]; }
  const T& back() const { return (*this)[rank_ - 1]; }
  T* begin() { return items_.data(); }
  T* end() { return begin() + rank_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + rank_; }

  void push_back(const T& item) { (*this)[rank_++] = item; }

  // These pass items along, since a loop that shifts them would become a slow call to memmove.
  void insert(int axis, T item) {
    for (++rank_; axis < rank_; ++axis) std::swap(item, (*this)[axis]);
  }
  T erase(int axis) {
    T item{};
    for (int later = --rank_; later >= axis; --later) std::swap(item, (*this)[later]);
    return item;
  }

  friend bool operator==(const per_axis& a, const per_axis& b) {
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

/// The number of elements of a shape that `checked_volume` has accepted.
constexpr index_t volume(shape_span shape) {
  index_t product = 1;
  for (const index_t extent : shape) product *= extent;
  return product;
}

/// The number of elements. Throws for a negative extent or a size that 64 bits cannot address.
index_t checked_volume(std::string_view who, shape_span shape);

/// `axis` counted from the front. Throws if a tensor of this rank has no such axis.
int checked_axis(std::string_view who, index_t axis, std::size_t rank);

/// Widens `result`, which starts as ones, by NumPy's rule. Throws if the shapes do not broadcast.
void broadcast_shapes(std::string_view who, std::initializer_list<shape_span> shapes,
                      std::span<index_t> result);

/// Whether `from`, of no higher rank, broadcasts to `to`.
bool stretches_to(shape_span from, shape_span to);

/// Row-major strides, in units of `step`.
inline dims dense_strides(shape_span shape, index_t step = 1) {
  dims strides(shape);
  for (int axis = strides.rank() - 1; axis >= 0; --axis) {
    const index_t extent = std::max<index_t>(strides[axis], 1);
    strides[axis] = step;
    step *= extent;
  }
  return strides;
}

template <std::size_t Rank>
std::array<index_t, Rank> to_array(shape_span items) {
  std::array<index_t, Rank> result{};
  std::copy_n(items.begin(), Rank, result.begin());
  return result;
}

/// Uninitialised memory that starts on a cache line. Never null.
std::shared_ptr<void> allocate(index_t bytes);

}  // namespace weft::detail
