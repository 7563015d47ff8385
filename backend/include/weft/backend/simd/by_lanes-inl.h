// Applies a scalar function to each lane, for the cases that have no vector code.
#if defined(WEFT_BY_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_BY_LANES_INL_H
#undef WEFT_BY_LANES_INL_H
#else
#define WEFT_BY_LANES_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D, class Function>
HWY_INLINE hn::Vec<D> by_lanes(D d, hn::Vec<D> x, hn::Vec<D> y, const Function& function) {
  hn::TFromD<D> first[hn::MaxLanes(D{})];
  hn::TFromD<D> second[hn::MaxLanes(D{})];
  hn::StoreU(x, d, first);
  hn::StoreU(y, d, second);
  for (std::size_t lane = 0; lane < hn::Lanes(d); ++lane)
    first[lane] = static_cast<hn::TFromD<D>>(function(first[lane], second[lane]));
  return hn::LoadU(d, first);
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
