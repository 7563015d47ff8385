// Loads and stores that are not one whole vector, and touch no memory past their last element.
// Ops that the scalar target lacks are named without `hn::`, and so looked up only where they run.
#if defined(WEFT_KERNELS_PARTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_PARTIAL_INL_H
#undef WEFT_KERNELS_PARTIAL_INL_H
#else
#define WEFT_KERNELS_PARTIAL_INL_H
#endif

#include <weft/backend/simd/convert-inl.h>

#include <algorithm>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE index_t lanes_of(D d) {
  return static_cast<index_t>(hn::Lanes(d));
}

/// Whether part of a vector can be read or written in one step. If not, it goes by halves, and
/// never through the stack, where a wide load would have to wait for narrow stores.
inline constexpr bool has_masked_access = !HWY_MEM_OPS_MIGHT_FAULT || HWY_HAVE_SCALABLE;

/// `count` elements, and then zeros.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, index_t count) {
  if constexpr (has_masked_access) {
    return hn::MaskedLoad(hn::FirstN(d, static_cast<std::size_t>(count)), d, from);
  } else if constexpr (hn::MaxLanes(D{}) == 1) {
    return count > 0 ? hn::LoadU(d, from) : hn::Zero(d);
  } else {
    const hn::Half<D> half;
    const index_t whole = count >= lanes_of(half) ? lanes_of(half) : 0;
    const auto rest = load_first(half, from + whole, count - whole);
    return whole > 0 ? Combine(d, rest, hn::LoadU(half, from)) : Combine(d, hn::Zero(half), rest);
  }
}

template <class D>
HWY_INLINE void store_first(hn::Vec<D> values, D d, hn::TFromD<D>* to, index_t count) {
  if constexpr (has_masked_access) {
    hn::BlendedStore(values, hn::FirstN(d, static_cast<std::size_t>(count)), d, to);
  } else if constexpr (hn::MaxLanes(D{}) == 1) {
    if (count > 0) hn::StoreU(values, d, to);
  } else {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, values);
    if (count >= lanes_of(half)) {
      hn::StoreU(rest, half, to);
      rest = UpperHalf(half, values);
      to += lanes_of(half);
      count -= lanes_of(half);
    }
    store_first(rest, half, to, count);
  }
}

/// A whole vector or, if there are fewer, `count` elements and then zeros.
template <class D>
HWY_INLINE hn::Vec<D> load_up_to(D d, const hn::TFromD<D>* from, index_t count) {
  return count >= lanes_of(d) ? hn::LoadU(d, from) : load_first(d, from, count);
}

/// The whole vector, unless there is room for only `count` elements.
template <class D>
HWY_INLINE void store_up_to(hn::Vec<D> values, D d, hn::TFromD<D>* to, index_t count) {
  if (count >= lanes_of(d)) return hn::StoreU(values, d, to);
  store_first(values, d, to, count);
}

/// `load` for any type of element, of `count` elements at most. Lanes after them are zero.
template <class D, element T>
HWY_INLINE hn::Vec<tag_t<T, D>> load_some(D d, const T* from, index_t count) {
  if constexpr (std::same_as<T, lane_t<T>>) {
    return load_up_to(tag_t<T, D>{}, from, count);
  } else {
    if (count >= lanes_of(d)) return load(d, from);
    T padded[hn::MaxLanes(D{})] = {};
    std::copy_n(from, count, padded);
    return load(d, padded);
  }
}

/// `store` for any type of element, of `count` elements at most.
template <class D, element T>
HWY_INLINE void store_some(hn::Vec<tag_t<T, D>> values, D d, T* to, index_t count) {
  if constexpr (std::same_as<T, lane_t<T>>) {
    store_up_to(values, tag_t<T, D>{}, to, count);
  } else {
    T padded[hn::MaxLanes(D{})];
    store(values, d, padded);
    std::copy_n(padded, std::min(count, lanes_of(d)), to);
  }
}

/// Elements that are `stride` bytes apart, one by one. For so few it beats a gather instruction.
template <class D>
HWY_INLINE hn::Vec<D> load_apart(D d, const std::byte* from, index_t stride) {
  using T = hn::TFromD<D>;
  // Older Highway gives too low a `MaxLanes` for part of a scalable vector, so that is not halved.
  if constexpr (HWY_HAVE_SCALABLE) {
    T lanes[HWY_MAX_BYTES / sizeof(T)];
    for (index_t i = 0; i < lanes_of(d); ++i) std::memcpy(lanes + i, from + i * stride, sizeof(T));
    return hn::LoadU(d, lanes);
  } else if constexpr (hn::MaxLanes(D{}) == 1) {
    return hn::LoadU(d, reinterpret_cast<const T*>(from));
  } else {
    const hn::Half<D> half;
    return Combine(d, load_apart(half, from + lanes_of(half) * stride, stride),
                   load_apart(half, from, stride));
  }
}

template <class D>
HWY_INLINE void store_apart(hn::Vec<D> values, D d, std::byte* to, index_t stride) {
  using T = hn::TFromD<D>;
  if constexpr (HWY_HAVE_SCALABLE) {
    T lanes[HWY_MAX_BYTES / sizeof(T)];
    hn::StoreU(values, d, lanes);
    for (index_t i = 0; i < lanes_of(d); ++i) std::memcpy(to + i * stride, lanes + i, sizeof(T));
  } else if constexpr (hn::MaxLanes(D{}) == 1) {
    hn::StoreU(values, d, reinterpret_cast<T*>(to));
  } else {
    const hn::Half<D> half;
    store_apart(hn::LowerHalf(half, values), half, to, stride);
    store_apart(UpperHalf(half, values), half, to + lanes_of(half) * stride, stride);
  }
}

/// A vector of elements that are 1 or 2 apart, reading nothing past the last. With a step of 2,
/// the even lanes get the first half of them and the odd lanes the rest.
template <index_t Step, class D, element T>
HWY_INLINE hn::Vec<tag_t<T, D>> load_mingled(D d, const T* from) {
  if constexpr (Step == 2) return hn::OddEven(load(d, from + lanes_of(d) - 1), load(d, from));
  return load(d, from);
}

/// Puts lanes that `load_mingled` filled in order.
template <index_t Step, class D>
HWY_INLINE hn::Vec<D> unmingled([[maybe_unused]] D d, hn::Vec<D> x) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (Step == 2)
    return hn::ConcatLowerLower(d, hn::ConcatOdd(d, x, x), hn::ConcatEven(d, x, x));
#endif
  return x;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
