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

/// One step of one vector of columns.
template <scan_rule Rule, class T, class D>
HWY_INLINE void scan_step(D d, const scan_block& part, index_t step, index_t column,
                          hn::Vec<D>& running) {
  using total = hn::TFromD<D>;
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

/// Takes a vector of columns for each `K`, from step `top` to `bottom`.
template <scan_rule Rule, class T, index_t... K, class D>
HWY_INLINE void scan_columns(D d, const scan_block& part, index_t column, index_t top,
                             index_t bottom) {
  auto* const carried = reinterpret_cast<hn::TFromD<D>*>(part.totals) + column;
  [&](auto... running) HWY_ATTR {
    for (index_t step = top; step < bottom; ++step)
      (scan_step<Rule, T>(d, part, step, column + K * lanes_of(d), running), ...);
    if (part.planes.count == 1) (hn::StoreU(running, d, carried + K * lanes_of(d)), ...);
  }(hn::LoadU(d, carried + K * lanes_of(d))...);
}

template <scan_rule Rule, class T>
HWY_INLINE void scan_plane(const scan_block& part) {
  // Wide rows are taken a few at a time, which the prefetcher can follow.
  constexpr index_t band_steps = 8, size = sizeof(T);
  const hn::ScalableTag<total_t<T>> d;
  const index_t lanes = lanes_of(d);
  const bool is_contiguous =
      part.x.column_stride == size && part.out.column_stride == size &&
      (part.factors.column_stride == size || part.factors.column_stride == 0);
  const index_t side_by_side = is_contiguous ? part.columns : 0;
  const bool is_one_band = part.columns == 1 || side_by_side == 4 * lanes || part.planes.count > 1;
  const index_t band = is_one_band ? part.steps : band_steps;
  for (index_t top = 0; top < part.steps; top += band) {
    const index_t bottom = std::min(top + band, part.steps);
    index_t column = 0;
    for (; column + 4 * lanes <= side_by_side; column += 4 * lanes)
      scan_columns<Rule, T, 0, 1, 2, 3>(d, part, column, top, bottom);
    for (; column + lanes <= side_by_side; column += lanes)
      scan_columns<Rule, T, 0>(d, part, column, top, bottom);
    const hn::CappedTag<total_t<T>, 2> pair;
    for (; column + lanes_of(pair) <= side_by_side; column += lanes_of(pair))
      scan_columns<Rule, T, 0>(pair, part, column, top, bottom);
    for (; column < part.columns; ++column)
      scan_columns<Rule, T, 0>(hn::CappedTag<total_t<T>, 1>{}, part, column, top, bottom);
  }
}

template <scan_rule Rule, class T>
void scan(const scan_block& given) {
  scan_block part = given;
  for (index_t plane = 1;; ++plane) {
    scan_plane<Rule, T>(part);
    if (plane == part.planes.count) return;
    part.x.data += part.planes.x;
    part.factors.data += part.planes.factors;
    part.out.data += part.planes.out;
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
