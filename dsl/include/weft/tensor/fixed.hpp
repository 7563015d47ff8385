// `fixed`: row-major memory whose extents are part of its type.
#pragma once

#include <weft/tensor/misfit.hpp>
#include <weft/tensor/view.hpp>

namespace weft {
namespace detail {

/// Stands in for a member that a type has no need to store. `Which` keeps several apart.
template <int Which>
struct omitted {
  constexpr omitted(const auto&...) {}
};

template <bool Stored, class T, int Which = 0>
using stored_if = std::conditional_t<Stored, T, omitted<Which>>;

template <index_t... Extents>
concept fixed_extents = sizeof...(Extents) <= max_rank && ((Extents >= dynamic) && ...);

}  // namespace detail

/// What `fixed` gives: a `tensor_view` that stores only what its type does not know. With `Owns`
/// it keeps its memory alive.
template <class T, bool Owns, index_t... Extents>
  requires element<std::remove_const_t<T>> && detail::fixed_extents<Extents...>
class basic_fixed_view : public detail::expression_base {
  static constexpr bool is_static = ((Extents != dynamic) && ...);

 public:
  using value_type = std::remove_const_t<T>;
  static constexpr std::size_t rank = sizeof...(Extents);
  static constexpr shape_t<rank> extents{Extents...};

  /// Use `fixed`, which checks what it is given.
  template <class... Owner>
  [[gnu::always_inline]] basic_fixed_view(T* data, const shape_t<rank>& shape, Owner&&... owner)
      : data_(data), shape_(shape), owner_(std::forward<Owner>(owner)...) {
    if constexpr (!is_static) strides_ = detail::to_array<rank>(detail::dense_strides(shape));
  }

  template <std::same_as<value_type> Mutable, bool AlsoOwns>
    requires(std::is_const_v<T> && (AlsoOwns || !Owns))
  basic_fixed_view(const basic_fixed_view<Mutable, AlsoOwns, Extents...>& other)
      : basic_fixed_view(other.data(), other.shape(), other.owner()) {}

  // Not trivial, so that a tree is copied pointer by pointer. g++ sees through such copies and
  // drops them, but gives up on blocks of memory.
  [[gnu::always_inline]] basic_fixed_view(const basic_fixed_view& other) noexcept
      : data_(other.data_), shape_(other.shape_), strides_(other.strides_), owner_(other.owner_) {}

  [[gnu::always_inline]] basic_fixed_view(basic_fixed_view&& other) noexcept
      : data_(other.data_),
        shape_(other.shape_),
        strides_(other.strides_),
        owner_(std::move(other.owner_)) {}

  ~basic_fixed_view() = default;

  /// Assigning rebinds a named view.
  basic_fixed_view& operator=(const basic_fixed_view&) & = default;
  basic_fixed_view& operator=(basic_fixed_view&&) & noexcept = default;

  /// Assigning to a temporary one writes its elements, as `into` does.
  template <class Source, class Build = detail::build_tag>
    requires(!std::is_const_v<T> && (expression<Source> || number<Source>))
  void operator=(const Source& source) && {
    detail::assignment<Build>::write(*this, source);
  }

  T* data() const { return data_; }
  index_t size() const { return detail::volume(shape()); }

  const shape_t<rank>& shape() const {
    if constexpr (is_static) {
      return extents;
    } else {
      return shape_;
    }
  }

  const shape_t<rank>& strides() const {
    if constexpr (is_static) {
      static constexpr shape_t<rank> known = detail::to_array<rank>(detail::dense_strides(extents));
      return known;
    } else {
      return strides_;
    }
  }

  std::shared_ptr<const void> owner() const {
    if constexpr (Owns) return owner_;
    return nullptr;
  }

  /// The same memory, with extents that only the run time knows.
  tensor_view<T, rank> share() const { return {data_, shape(), strides(), owner()}; }

  /// The element at these indices, unchecked.
  template <std::integral... Indices>
    requires(sizeof...(Indices) == rank)
  T& operator()(Indices... indices) const {
    [[maybe_unused]] const index_t* stride = strides().data();
    index_t offset = 0;
    ((offset += static_cast<index_t>(indices) * *stride++), ...);
    return data_[offset];
  }

  friend std::ostream& operator<<(std::ostream& stream, const basic_fixed_view& values) {
    return stream << values.share();
  }

 private:
  T* data_;
  [[no_unique_address]] detail::stored_if<!is_static, shape_t<rank>, 0> shape_;
  [[no_unique_address]] detail::stored_if<!is_static, shape_t<rank>, 1> strides_;
  [[no_unique_address]] detail::stored_if<Owns, std::shared_ptr<const void>, 2> owner_;
};

/// A `fixed` view that borrows its memory.
template <class T, index_t... Extents>
using fixed_view = basic_fixed_view<T, false, Extents...>;

namespace detail {

template <index_t... Extents>
inline constexpr int dynamic_count = (0 + ... + int{Extents == dynamic});

/// How many elements lie at each index of the dynamic axis, or in all if there is none.
template <index_t... Extents>
inline constexpr index_t static_volume =
    checked_volume("fixed", shape_t<sizeof...(Extents)>{(Extents == dynamic ? 1 : Extents)...});

/// The size of a range, if its type tells.
template <class R>
inline constexpr std::size_t static_size = decltype(std::span(std::declval<R&>()))::extent;

template <index_t... Extents>
constexpr bool fills(index_t size) {
  constexpr index_t each = static_volume<Extents...>;
  return dynamic_count<Extents...> > 0 && each > 0 ? size % each == 0 : size == each;
}

inline namespace WEFT_BUILD {

template <index_t... Extents, class T, class... Owner>
[[gnu::always_inline]] inline auto fix(T* data, const shape_t<sizeof...(Extents)>& shape,
                                       Owner&&... owner) {
  if constexpr (dynamic_count<Extents...> > 0) checked_volume("fixed", shape);
  if (data == nullptr && volume(shape) > 0) fail("fixed", "the pointer is null");
  return basic_fixed_view<T, (sizeof...(Owner) > 0), Extents...>(data, shape,
                                                                 std::forward<Owner>(owner)...);
}

/// The shape of `size` elements. Throws unless they fill it.
template <index_t... Extents>
[[gnu::always_inline]] inline shape_t<sizeof...(Extents)> shape_of(index_t size) {
  static_assert(dynamic_count<Extents...> <= 1,
                "weft::fixed: only one extent can be dynamic; use view().");
  if (!fills<Extents...>(size))
    fail("fixed", size, " elements do not fill shape ", shape_t<sizeof...(Extents)>{Extents...});
  return {
      (Extents == dynamic ? size / std::max<index_t>(static_volume<Extents...>, 1) : Extents)...};
}

/// Throws unless `memory` is row-major.
template <class T, std::size_t Rank>
T* row_major_data(const tensor_view<T, Rank>& memory) {
  const shape_t<Rank> dense = to_array<Rank>(dense_strides(memory.shape()));
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    if (memory.shape()[axis] > 1 && memory.strides()[axis] != dense[axis] && memory.size() > 0)
      fail("fixed", "strides ", memory.strides(), " are not row-major; use view()");
  }
  return memory.data();
}

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// Borrows row-major memory with these extents.
template <index_t... Extents, class Pointer>
  requires detail::fixed_extents<Extents...> && std::is_pointer_v<std::remove_cvref_t<Pointer>>
[[gnu::always_inline]] inline auto fixed(Pointer&& data) {
  static_assert(detail::dynamic_count<Extents...> == 0,
                "weft::fixed: a pointer has no size; give the dynamic extent after it.");
  return detail::fix<Extents...>(data, {Extents...});
}

/// The same, with `count` for the extent that is `dynamic`.
template <index_t... Extents, class T>
  requires detail::fixed_extents<Extents...> && (detail::dynamic_count<Extents...> == 1)
auto fixed(T* data, extent count) {
  if (count.value < 0) detail::fail("fixed", "the dynamic extent is ", count.value);
  return detail::fix<Extents...>(data, {(Extents == dynamic ? count.value : Extents)...});
}

/// Borrows a contiguous range, which must fill the shape. Its size gives a `dynamic` extent.
template <index_t... Extents, detail::plain_range R>
  requires detail::fixed_extents<Extents...> && std::ranges::borrowed_range<R>
[[gnu::always_inline]] inline auto fixed(R&& range) {
  constexpr auto size = static_cast<index_t>(detail::static_size<R>);
  if constexpr (size >= 0 && !detail::fills<Extents...>(size)) {
    detail::misfit<(detail::sentence{} + "weft::fixed: " + size + " elements do not fill shape ")
                       .with_shape(shape_t<sizeof...(Extents)>{Extents...}) +
                   ".">{};
    return detail::invalid{};
  } else {
    return detail::fix<Extents...>(std::ranges::data(range),
                                   detail::shape_of<Extents...>(std::ranges::ssize(range)));
  }
}

/// The elements of a tensor, or of a row-major view, which must fill the shape. It keeps them
/// alive.
template <index_t... Extents, expression X>
  requires detail::fixed_extents<Extents...> && requires(X& x) { x.data(); }
auto fixed(X&& x) {
  const auto memory = weft::view(x);
  return detail::fix<Extents...>(detail::row_major_data(memory),
                                 detail::shape_of<Extents...>(memory.size()), memory.owner());
}

/// Borrows a row-major `std::mdspan`, or the like, with the static extents that it has.
template <detail::mdspan_like Span>
auto fixed(const Span& span) {
  const auto memory = weft::view(span);
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    // `std::dynamic_extent` converts to `dynamic`.
    return detail::fix<static_cast<index_t>(Span::static_extent(Axis))...>(
        detail::row_major_data(memory), memory.shape());
  }(std::make_index_sequence<Span::rank()>{});
}

template <index_t... Extents, detail::plain_range R>
  requires(!std::ranges::borrowed_range<R>)
void fixed(R&&) = delete;  // The temporary would die before its view; give it a name.

}  // namespace WEFT_BUILD
}  // namespace weft
