// Finds the best elements on one target. Vectors skip all that cannot beat the k-th best so far,
// and the candidates that remain are thinned out whenever they fill their room.
#if defined(WEFT_KERNELS_SELECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SELECT_INL_H
#undef WEFT_KERNELS_SELECT_INL_H
#else
#define WEFT_KERNELS_SELECT_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/select/select.hpp"

#include <bit>
#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// An integer that orders as `x` does, with NaN above all and both zeros equal.
template <class T>
HWY_INLINE std::uint64_t ordinal_of(T x) {
  constexpr std::uint64_t top = std::uint64_t{1} << 63;
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(x));
    return std::isnan(x) ? ~std::uint64_t{0} : bits >= top ? -bits : bits + top;
  } else {
    return static_cast<std::uint64_t>(x) + (std::is_signed_v<T> ? top : 0);
  }
}

/// The first position from `next` on that may beat `bar`, or one within a vector of the end.
template <class T>
HWY_INLINE index_t skip_worse(const selection& wanted, index_t next, T bar) {
  const hn::ScalableTag<T> d;
  const auto bars = hn::Set(d, bar);
  for (const index_t last = wanted.length - lanes_of(d); next <= last; next += lanes_of(d)) {
    const auto x = hn::LoadU(d, reinterpret_cast<const T*>(wanted.row) + next);
    const auto low = wanted.largest ? bars : x, high = wanted.largest ? x : bars;
    auto may_beat = hn::Lt(low, high);
    if constexpr (std::floating_point<T>) may_beat = hn::Or(may_beat, hn::IsNaN(high));
    if (!hn::AllFalse(d, may_beat)) return next + hn::FindFirstTrue(d, may_beat);
  }
  return next;
}

template <class T>
void select(const selection& given, candidate* best) {
  const selection wanted = given;
  const auto at = [&](index_t position) {
    return *reinterpret_cast<const T*>(wanted.row + position * wanted.stride);
  };
  const std::uint64_t flip = wanted.largest ? ~std::uint64_t{0} : 0;
  const index_t room = candidates_for(wanted.k, wanted.length);
  index_t count = 0, next = 0;
  for (; next < room; ++next) best[count++] = {ordinal_of(at(next)) ^ flip, next};
  while (next < wanted.length) {
    keep_best(best, wanted.k, std::exchange(count, wanted.k), false);
    const candidate bar = best[count - 1];
    for (; next < wanted.length && count < room; ++next) {
      if (wanted.stride == sizeof(T)) next = skip_worse(wanted, next, at(bar.position));
      if (next == wanted.length) break;
      const std::uint64_t rank = ordinal_of(at(next)) ^ flip;
      if (rank < bar.rank) best[count++] = {rank, next};
    }
  }
  keep_best(best, wanted.k, count, true);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
