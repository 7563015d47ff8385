// Strided windows onto memory: the leaves of every expression tree.
#pragma once

#include <weft/backend/abi/array_ref.hpp>
#include <weft/backend/abi/build_tag.hpp>
#include <weft/tensor/concepts.hpp>

#include <memory>

namespace weft {
namespace detail {

/// Evaluates an expression into a tensor or a view. Defined in eval.hpp.
template <class Build>
struct assignment;

}  // namespace detail

/// Memory seen through a shape and strides. As with `std::span`, copies are shallow and only
/// `const T` forbids writing. A view with an owner keeps its memory alive; one without borrows.
template <class T, std::size_t Rank>
  requires element<std::remove_const_t<T>> && (Rank <= max_rank)
class tensor_view : public detail::expression_base {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr std::size_t rank = Rank;

  /// Strides count elements, and may be zero or negative.
  WEFT_PER_BUILD tensor_view(T* data, const shape_t<Rank>& shape, const shape_t<Rank>& strides,
                             std::shared_ptr<const void> owner = {})
      : data_(data), shape_(shape), strides_(strides), owner_(std::move(owner)) {}

  /// Row-major memory.
  WEFT_PER_BUILD tensor_view(T* data, const shape_t<Rank>& shape,
                             std::shared_ptr<const void> owner = {})
      : tensor_view(data, shape, detail::to_array<Rank>(detail::dense_strides(shape)),
                    std::move(owner)) {}

  template <std::same_as<value_type> Mutable>
    requires std::is_const_v<T>
  WEFT_PER_BUILD tensor_view(const tensor_view<Mutable, Rank>& other)
      : tensor_view(other.data(), other.shape(), other.strides(), other.owner()) {}

  WEFT_PER_BUILD [[gnu::noinline]] tensor_view(const tensor_view&) = default;
  WEFT_PER_BUILD tensor_view(tensor_view&&) noexcept = default;
  WEFT_PER_BUILD [[gnu::noinline]] ~tensor_view() = default;

  /// Assigning rebinds a named view.
  tensor_view& operator=(const tensor_view&) & = default;
  tensor_view& operator=(tensor_view&&) & noexcept = default;

  /// Assigning to a temporary one writes its elements, as `into` does.
  template <class Source, class Build = detail::build_tag>
    requires(!std::is_const_v<T> && (expression<Source> || number<Source>))
  void operator=(const Source& source) && {
    detail::assignment<Build>::write(*this, source);
  }

  T* data() const { return data_; }
  const shape_t<Rank>& shape() const { return shape_; }
  const shape_t<Rank>& strides() const { return strides_; }
  index_t size() const { return detail::volume(shape_); }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The element at these indices, unchecked.
  template <std::integral... Indices>
    requires(sizeof...(Indices) == Rank)
  T& operator()(Indices... indices) const {
    [[maybe_unused]] std::size_t axis = 0;
    index_t offset = 0;
    ((offset += static_cast<index_t>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

 private:
  T* data_;
  shape_t<Rank> shape_;
  shape_t<Rank> strides_;
  std::shared_ptr<const void> owner_;
};

namespace detail {

template <expression View>
  requires requires(const View& view) { view.strides(); }
array_ref erase(const View& view) {
  return {view.data(), dtype_of<element_of<View>>, view.shape(), view.strides()};
}

}  // namespace detail

template <class T, std::size_t Rank>
std::ostream& operator<<(std::ostream& stream, const tensor_view<T, Rank>& view) {
  return stream << detail::erase(view);
}

}  // namespace weft
