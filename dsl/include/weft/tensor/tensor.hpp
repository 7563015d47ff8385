// The tensor that owns its elements.
#pragma once

#include <weft/tensor/tensor_view.hpp>

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace weft {
namespace detail {

/// Selects the constructor that leaves elements unset, for callers that write them all.
struct uninitialized {};

}  // namespace detail

/// Aligned row-major storage and a shape; a contiguous range of its elements. Copies are deep.
///
/// Expressions and plans share the storage and read it when they run. Assigning an equal shape
/// writes in place. Another shape gives new storage, and earlier expressions keep the old.
template <element T, std::size_t Rank>
  requires(Rank <= max_rank)
class tensor : public detail::expression_base {
  using braced_shape = extent[std::max<std::size_t>(Rank, 1)];

 public:
  using value_type = T;
  static constexpr std::size_t rank = Rank;

  /// Empty, or at rank 0 a single zero.
  WEFT_PER_BUILD tensor() : tensor(shape_t<Rank>{}) {}

  /// Zeros. Throws if an extent is negative or the size overflows.
  WEFT_PER_BUILD explicit tensor(const braced_shape& shape)
    requires(Rank > 0)
      : tensor(detail::to_shape(shape)) {}

  template <std::integral Integer>
  WEFT_PER_BUILD explicit tensor(const std::array<Integer, Rank>& shape)
      : tensor(detail::uninitialized{}, detail::to_shape(shape)) {
    std::fill(begin(), end(), T{});
  }

  /// The given elements, in row-major order. Throws unless they fill the shape.
  WEFT_PER_BUILD tensor(const braced_shape& shape, std::initializer_list<T> values)
    requires(Rank > 0)
      : tensor(detail::to_shape(shape), values) {}

  template <std::integral Integer = index_t>
  WEFT_PER_BUILD tensor(const std::array<Integer, Rank>& shape, std::initializer_list<T> values)
      : tensor(detail::uninitialized{}, filled_by(detail::to_shape(shape), values.size())) {
    std::copy(values.begin(), values.end(), begin());
  }

  WEFT_PER_BUILD tensor(detail::uninitialized, const shape_t<Rank>& shape)
      : shape_(shape),
        storage_(detail::allocate(detail::checked_volume("tensor", shape) * index_t{sizeof(T)})) {}

  /// Evaluates `source`, converting as `cast` does.
  template <expression E, class Build = detail::build_tag>
  tensor(const E& source) : tensor(detail::uninitialized{}, shape_of(source)) {
    if constexpr (E::rank == Rank) detail::assignment<Build>::run(*this, source);
  }

  WEFT_PER_BUILD tensor(const tensor& other) : tensor(detail::uninitialized{}, other.shape_) {
    std::copy(other.begin(), other.end(), begin());
  }

  WEFT_PER_BUILD tensor(tensor&& other) noexcept
      : shape_(std::exchange(other.shape_, {})), storage_(std::move(other.storage_)) {}

  ~tensor() = default;

  tensor& operator=(const tensor& other) {
    if (this != &other && !overwrite_with(other)) adopt(tensor(other));
    return *this;
  }

  tensor& operator=(tensor&& other) noexcept {
    if (this != &other && !overwrite_with(other)) adopt(std::move(other));
    return *this;
  }

  template <expression E, class Build = detail::build_tag>
  tensor& operator=(const E& source) {
    if (!holds(shape_of(source))) {
      adopt(tensor(source));
    } else if constexpr (E::rank == Rank) {
      detail::assignment<Build>::run(*this, source);
    }
    return *this;
  }

  const shape_t<Rank>& shape() const { return shape_; }
  index_t size() const { return storage_ ? detail::volume(shape_) : 0; }

  T* data() { return static_cast<T*>(storage_.get()); }
  const T* data() const { return static_cast<const T*>(storage_.get()); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }

  /// The element at these indices, unchecked.
  template <std::integral... Indices>
    requires(sizeof...(Indices) == Rank)
  T& operator()(Indices... indices) {
    return data()[offset(indices...)];
  }

  template <std::integral... Indices>
    requires(sizeof...(Indices) == Rank)
  const T& operator()(Indices... indices) const {
    return data()[offset(indices...)];
  }

  /// A view that keeps the present storage alive.
  WEFT_PER_BUILD tensor_view<T, Rank> share() { return {data(), shape_, live_storage()}; }
  WEFT_PER_BUILD tensor_view<const T, Rank> share() const {
    return {data(), shape_, live_storage()};
  }

 private:
  static const shape_t<Rank>& filled_by(const shape_t<Rank>& shape, std::size_t count) {
    if (std::cmp_not_equal(detail::checked_volume("tensor", shape), count)) {
      detail::fail("tensor", count, " values do not fill shape ", shape);
    }
    return shape;
  }

  template <class E>
  static shape_t<Rank> shape_of(const E& source) {
    static_assert(E::rank == Rank || std::same_as<E, detail::invalid>,
                  "weft::tensor: the expression has another rank; use reshape, or auto and eval.");
    if constexpr (E::rank == Rank) return source.shape();
    return {};
  }

  template <class... Indices>
  index_t offset(Indices... indices) const {
    [[maybe_unused]] std::size_t axis = 0;
    index_t result = 0;
    ((result = result * shape_[axis++] + static_cast<index_t>(indices)), ...);
    return result;
  }

  const std::shared_ptr<void>& live_storage() const {
    if (Rank == 0 && !storage_) detail::fail("tensor", "used after being moved from");
    return storage_;
  }

  bool holds(const shape_t<Rank>& shape) const { return storage_ && shape_ == shape; }

  bool overwrite_with(const tensor& other) {
    if (!holds(other.shape_)) return false;
    std::copy(other.begin(), other.end(), begin());
    return true;
  }

  void adopt(tensor&& other) {
    shape_ = std::exchange(other.shape_, {});
    storage_ = std::move(other.storage_);
  }

  shape_t<Rank> shape_;
  std::shared_ptr<void> storage_;
};

template <class T, std::size_t Rank>
std::ostream& operator<<(std::ostream& stream, const tensor<T, Rank>& values) {
  return stream << values.share();
}

}  // namespace weft
