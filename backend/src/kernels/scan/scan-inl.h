// The scans on one target.
#if defined(WEFT_KERNELS_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SCAN_INL_H
#undef WEFT_KERNELS_SCAN_INL_H
#else
#define WEFT_KERNELS_SCAN_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/scan/scan.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Takes one vector of columns from step `top` to `bottom`.
template <scan_rule Rule, class T, class D>
HWY_INLINE void scan_columns(D d, const scan_block& part, index_t column, index_t top,
                             index_t bottom) {
  using total = hn::TFromD<D>;
  total* const carried = reinterpret_cast<total*>(part.totals) + column;
  auto running = hn::LoadU(d, carried);
  for (index_t step = top; step < bottom; ++step) {
    const auto before = running;
    const auto x = convert<total, T>(d, load(d, typed<T>(part.x.at(step, column))));
    if constexpr (Rule == scan_rule::linear) {
      const T* const factors = typed<T>(part.factors.at(step, column));
      const auto factor = part.factors.column_stride == 0 ? hn::Set(d, *factors)
                                                          : convert<total, T>(d, load(d, factors));
      running = hn::MulAdd(factor, running, x);
    } else {
      running = Rule == scan_rule::sum ? hn::Add(running, x) : hn::Mul(running, x);
    }
    store(convert<T, total>(d, part.exclusive ? before : running), d,
          typed<T>(part.out.at(step, column)));
  }
  hn::StoreU(running, d, carried);
}

template <scan_rule Rule, class T>
void scan(const scan_block& given) {
  // The chains of a band are short enough for the CPU to overlap those of several vectors.
  constexpr index_t band_steps = 8, size = sizeof(T);
  const scan_block part = given;
  const hn::ScalableTag<total_t<T>> d;
  const bool is_contiguous =
      part.x.column_stride == size && part.out.column_stride == size &&
      (part.factors.column_stride == size || part.factors.column_stride == 0);
  const index_t whole = is_contiguous ? part.columns / lanes_of(d) * lanes_of(d) : 0;
  const index_t band = part.columns == 1 || part.columns == lanes_of(d) ? part.steps : band_steps;
  for (index_t top = 0; top < part.steps; top += band) {
    const index_t bottom = std::min(top + band, part.steps);
    for (index_t column = 0; column < whole; column += lanes_of(d))
      scan_columns<Rule, T>(d, part, column, top, bottom);
    for (index_t column = whole; column < part.columns; ++column)
      scan_columns<Rule, T>(hn::CappedTag<total_t<T>, 1>{}, part, column, top, bottom);
  }
}

template <class T>
scan_kernel find_scan(scan_rule rule) {
  if constexpr (real_element<T>) {
    if (rule == scan_rule::linear) return scan<scan_rule::linear, T>;
  }
  return rule == scan_rule::sum ? scan<scan_rule::sum, T> : scan<scan_rule::product, T>;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
