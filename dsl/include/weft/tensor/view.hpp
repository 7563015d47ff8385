// `view`: borrows the caller's memory as a tensor. The memory must outlive every use of the view.
#pragma once

#include <weft/tensor/tensor.hpp>

#include <iterator>
#include <ranges>

namespace weft {
namespace detail {

template <class T>
concept mdspan_like = requires(const T& span) {
  requires std::is_pointer_v<std::remove_cvref_t<decltype(span.data_handle())>>;
  std::integral_constant<std::size_t, T::rank()>{};
  span.extent(0);
  span.stride(0);
};

template <class R>
concept plain_range = !expression<R> && !mdspan_like<std::remove_cvref_t<R>> &&
                      std::ranges::contiguous_range<R> && std::ranges::sized_range<R>;

/// Throws for a bad shape, null data with elements, or strides that overflow.
void check_borrow(const void* data, shape_span shape, shape_span strides);

inline namespace WEFT_BUILD {

template <class T, std::size_t Rank>
tensor_view<T, Rank> borrow(T* data, const shape_t<Rank>& shape, const shape_t<Rank>& strides) {
  check_borrow(data, shape, strides);
  return {data, shape, strides};
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Memory with these extents and strides. Strides count elements; zero and negative ones work.
template <class T, std::size_t Rank>
auto view(T* data, const extent (&shape)[Rank], const extent (&strides)[Rank]) {
  return detail::borrow(data, detail::to_shape(shape), detail::to_shape(strides));
}

template <class T, std::integral Integer, std::integral Stride, std::size_t Rank>
auto view(T* data, const std::array<Integer, Rank>& shape,
          const std::array<Stride, Rank>& strides) {
  return detail::borrow(data, detail::to_shape(shape), detail::to_shape(strides));
}

/// Row-major memory with these extents.
template <class T, std::integral Integer, std::size_t Rank>
auto view(T* data, const std::array<Integer, Rank>& shape) {
  const shape_t<Rank> extents = detail::to_shape(shape);
  detail::checked_volume("view", extents);
  return detail::borrow(data, extents, detail::to_array<Rank>(detail::dense_strides(extents)));
}

template <class T, std::size_t Rank>
auto view(T* data, const extent (&shape)[Rank]) {
  return weft::view(data, detail::to_shape(shape));
}

/// A contiguous range, as rank 1.
template <detail::plain_range R>
  requires std::ranges::borrowed_range<R>
auto view(R&& range) {
  return weft::view(std::ranges::data(range), {std::ranges::size(range)});
}

/// Anything with `data_handle()`, `rank()`, `extent(k)` and `stride(k)`, such as `std::mdspan`.
template <detail::mdspan_like Span>
auto view(const Span& span) {
  shape_t<Span::rank()> shape{};
  shape_t<Span::rank()> strides{};
  for (std::size_t axis = 0; axis != shape.size(); ++axis) {
    shape[axis] = static_cast<index_t>(span.extent(axis));
    strides[axis] = static_cast<index_t>(span.stride(axis));
  }
  return detail::borrow(span.data_handle(), shape, strides);
}

template <class T, std::size_t Rank>
tensor_view<T, Rank> view(tensor<T, Rank>& values) {
  return values.share();
}

template <class T, std::size_t Rank>
tensor_view<const T, Rank> view(const tensor<T, Rank>& values) {
  return values.share();
}

template <class T, std::size_t Rank>
tensor_view<T, Rank> view(const tensor_view<T, Rank>& values) {
  return values;
}

/// A `fixed` view, without what its type knows.
template <detail::knows_extents Fixed>
auto view(const Fixed& values) -> decltype(values.share()) {
  return values.share();
}

// Deleted, so that generic code can ask. Compilers quote these lines, comments included.
template <detail::plain_range R>
void view(R&&) = delete;  // The temporary would die before its view; give it a name.
template <class T, std::size_t Rank>
void view(const tensor<T, Rank>&&) = delete;  // Pass the tensor itself, which is kept alive.

}  // namespace WEFT_BUILD
}  // namespace weft
