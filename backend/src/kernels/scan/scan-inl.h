// The scans on one target.
#if defined(WEFT_KERNELS_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SCAN_INL_H
#undef WEFT_KERNELS_SCAN_INL_H
#else
#define WEFT_KERNELS_SCAN_INL_H
#endif

#include "kernels/copy/squares-inl.h"
#include "kernels/scan/scan.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Takes one step in each lane, and returns what is to be written.
template <scan_rule Rule, class T, class D, class V>
HWY_INLINE V advance(D d, V x, [[maybe_unused]] V factors, bool exclusive, hn::Vec<D>& running) {
  using total = hn::TFromD<D>;
  const auto before = running, terms = convert<total, T>(d, x);
  if constexpr (Rule == scan_rule::linear) {
    running = hn::MulAdd(convert<total, T>(d, factors), running, terms);
  } else {
    running = Rule == scan_rule::sum ? hn::Add(running, terms) : hn::Mul(running, terms);
  }
  if (exclusive) return convert<T, total>(d, before);
  return convert<T, total>(d, running);
}

/// Takes a vector of columns that lie side by side for each `K`, from step `top` to `bottom`.
template <scan_rule Rule, class T, index_t... K, class D>
HWY_INLINE void scan_columns(D d, const scan_block& part, index_t column, index_t top,
                             index_t bottom) {
  const auto take = [&](index_t step, index_t skipped, hn::Vec<D>& running) HWY_ATTR {
    const auto x = load(d, typed<T>(part.x.at(step, column)) + skipped);
    auto factors = x;
    if constexpr (Rule == scan_rule::linear) {
      const T* const first = typed<T>(part.factors.at(step, column));
      factors = part.factors.column_stride == 0 ? hn::Set(tag_t<T, D>{}, *first)
                                                : load(d, first + skipped);
    }
    store(advance<Rule, T>(d, x, factors, part.exclusive, running), d,
          typed<T>(part.out.at(step, column)) + skipped);
  };
  auto* const carried = reinterpret_cast<hn::TFromD<D>*>(part.totals) + column;
  [&](auto... running) HWY_ATTR {
    for (index_t step = top; step < bottom; ++step) (take(step, K * lanes_of(d), running), ...);
    if (part.planes.count == 1) (hn::StoreU(running, d, carried + K * lanes_of(d)), ...);
  }(hn::LoadU(d, carried + K * lanes_of(d))...);
}

/// Takes the first `columns` in any layout, a short vector of them at a time. `Along` says that the
/// steps of `x` and `out` are contiguous and all in this band, which spares short chains much work.
template <scan_rule Rule, class T, bool Along, class D>
[[gnu::flatten]] HWY_NOINLINE void scan_apart(D d, const scan_block& given, index_t columns,
                                              index_t top, index_t bottom) {
  const tag_t<T, D> elements;
  scan_block part = given;
  if (Along) part.x.row_stride = part.out.row_stride = sizeof(T), top = 0;
  for (index_t column = 0; column < columns; column += lanes_of(d)) {
    auto* const carried = reinterpret_cast<hn::TFromD<D>*>(part.totals) + column;
    auto running = hn::LoadU(d, carried);
    const auto take = [&](auto& terms, auto factors) HWY_ATTR {
      terms = advance<Rule, T>(d, terms, factors, part.exclusive, running);
    };
    const block x = part.x.at(0, column), out = part.out.at(0, column);
    const block factors = part.factors.at(0, column);
    index_t step = top;
    if constexpr (hn::MaxLanes(D{}) == 4) {
      auto a = hn::Zero(elements), b = a, c = a, e = a, fa = a, fb = a, fc = a, fe = a;
      for (; step + 4 <= bottom; step += 4) {
        load_square(elements, x.at(step, 0), a, b, c, e);
        if (Rule == scan_rule::linear) load_square(elements, factors.at(step, 0), fa, fb, fc, fe);
        take(a, fa), take(b, fb), take(c, fc), take(e, fe);
        store_square(elements, out.at(step, 0), a, b, c, e);
      }
    }
    for (; step < bottom; ++step) {
      auto terms = load_apart(elements, x.at(step, 0).data, x.column_stride);
      take(terms, Rule == scan_rule::linear ? load_row(elements, factors.at(step, 0)) : terms);
      store_apart(terms, elements, out.at(step, 0).data, out.column_stride);
    }
    if (!Along && part.planes.count == 1) hn::StoreU(running, d, carried);
  }
}

template <scan_rule Rule, class T>
HWY_INLINE void scan_plane(const scan_block& part) {
  // Wide rows are taken a few at a time, which the prefetcher can follow. Other layouts go so far
  // that the cache lines of one vector of columns still serve the next.
  constexpr index_t wide_band = 8, narrow_band = 128, size = sizeof(T);
  const hn::ScalableTag<total_t<T>> d;
  const hn::CappedTag<total_t<T>, HWY_HAVE_SCALABLE ? 2 : 4> few;
  const hn::CappedTag<total_t<T>, 2> pair;
  const index_t lanes = lanes_of(d);
  const bool is_contiguous =
      part.x.column_stride == size && part.out.column_stride == size &&
      (part.factors.column_stride == size || part.factors.column_stride == 0);
  const index_t side_by_side = is_contiguous ? part.columns : 0;
  const index_t apart = (part.columns - side_by_side) / lanes_of(few) * lanes_of(few);
  const bool runs_along = part.x.row_stride == size && part.out.row_stride == size;
  const bool is_one_band =
      part.columns == 1 || side_by_side == 4 * lanes || part.planes.count > 1 || runs_along;
  const index_t band = is_one_band ? part.steps : is_contiguous ? wide_band : narrow_band;
  for (index_t top = 0; top < part.steps; top += band) {
    const index_t bottom = std::min(top + band, part.steps);
    if (apart > 0) {
      runs_along ? scan_apart<Rule, T, true>(few, scan_block(part), apart, top, bottom)
                 : scan_apart<Rule, T, false>(few, scan_block(part), apart, top, bottom);
    }
    index_t column = apart;
    for (; column + 4 * lanes <= side_by_side; column += 4 * lanes)
      scan_columns<Rule, T, 0, 1, 2, 3>(d, part, column, top, bottom);
    for (; column + lanes <= side_by_side; column += lanes)
      scan_columns<Rule, T, 0>(d, part, column, top, bottom);
    for (; column + lanes_of(pair) <= side_by_side; column += lanes_of(pair))
      scan_columns<Rule, T, 0>(pair, part, column, top, bottom);
    for (; column < part.columns; ++column)
      scan_columns<Rule, T, 0>(hn::CappedTag<total_t<T>, 1>{}, part, column, top, bottom);
  }
}

/// No store can alias the copy of the block, so it lives in registers if all is inlined.
template <scan_rule Rule, class T>
[[gnu::flatten]] void scan(const scan_block& given) {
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
