// Holds rows of a block in vectors, whatever the block's strides.
#if defined(WEFT_KERNELS_SQUARES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SQUARES_INL_H
#undef WEFT_KERNELS_SQUARES_INL_H
#else
#define WEFT_KERNELS_SQUARES_INL_H
#endif

#include "kernels/copy/copy.hpp"
#include "kernels/partial-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// The start of a block's first row.
template <class D>
HWY_INLINE hn::Vec<D> load_row(D d, const block& from) {
  using T = hn::TFromD<D>;
  return from.column_stride == sizeof(T) ? hn::LoadU(d, typed<T>(from))
                                         : load_apart(d, from.data, from.column_stride);
}

template <class D>
HWY_INLINE void store_row(hn::Vec<D> values, D d, const block& to) {
  using T = hn::TFromD<D>;
  if (to.column_stride == sizeof(T)) return hn::StoreU(values, d, typed<T>(to));
  store_apart(values, d, to.data, to.column_stride);
}

/// Transposes four vectors of four lanes, or each 128 bits of longer ones with 4-byte lanes. With
/// `hn::`, the scalar target would not compile this.
template <class D, class V>
HWY_INLINE void transpose_square(D d, V& a, V& b, V& c, V& e) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    const V ac_low = InterleaveLower(d, a, c), ac_high = InterleaveUpper(d, a, c);
    const V be_low = InterleaveLower(d, b, e), be_high = InterleaveUpper(d, b, e);
    a = InterleaveLower(d, ac_low, be_low), b = InterleaveUpper(d, ac_low, be_low);
    c = InterleaveLower(d, ac_high, be_high), e = InterleaveUpper(d, ac_high, be_high);
  } else {
    const V ab_even = InterleaveLower(d, a, b), ab_odd = InterleaveUpper(d, a, b);
    const V ce_even = InterleaveLower(d, c, e), ce_odd = InterleaveUpper(d, c, e);
    a = ConcatLowerLower(d, ce_even, ab_even), b = ConcatLowerLower(d, ce_odd, ab_odd);
    c = ConcatUpperUpper(d, ce_even, ab_even), e = ConcatUpperUpper(d, ce_odd, ab_odd);
  }
}

/// The first four rows, each of four lanes. Columns that are contiguous, forwards or backwards,
/// are read whole.
template <class D, class V>
HWY_INLINE void load_square(D d, const block& from, V& a, V& b, V& c, V& e) {
  using T = hn::TFromD<D>;
  if (std::abs(from.row_stride) == sizeof(T)) {
    const block low = from.at(from.row_stride > 0 ? 0 : 3, 0);
    V w = hn::LoadU(d, typed<T>(low)), x = hn::LoadU(d, typed<T>(low.at(0, 1)));
    V y = hn::LoadU(d, typed<T>(low.at(0, 2))), z = hn::LoadU(d, typed<T>(low.at(0, 3)));
    transpose_square(d, w, x, y, z);
    if (from.row_stride > 0) {
      a = w, b = x, c = y, e = z;
    } else {
      a = z, b = y, c = x, e = w;
    }
    return;
  }
  a = load_row(d, from), b = load_row(d, from.at(1, 0));
  c = load_row(d, from.at(2, 0)), e = load_row(d, from.at(3, 0));
}

template <class D, class V>
HWY_INLINE void store_square(D d, const block& to, V a, V b, V c, V e) {
  using T = hn::TFromD<D>;
  const auto store_columns = [&](index_t row, V w, V x, V y, V z) HWY_ATTR {
    transpose_square(d, w, x, y, z);
    hn::StoreU(w, d, typed<T>(to.at(row, 0))), hn::StoreU(x, d, typed<T>(to.at(row, 1)));
    hn::StoreU(y, d, typed<T>(to.at(row, 2))), hn::StoreU(z, d, typed<T>(to.at(row, 3)));
  };
  if (to.row_stride == sizeof(T)) return store_columns(0, a, b, c, e);
  if (-to.row_stride == sizeof(T)) return store_columns(3, e, c, b, a);
  store_row(a, d, to), store_row(b, d, to.at(1, 0));
  store_row(c, d, to.at(2, 0)), store_row(e, d, to.at(3, 0));
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
