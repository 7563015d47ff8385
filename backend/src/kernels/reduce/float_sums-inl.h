// Sums, in float, the distances of a row's elements from its first, and their squares.
//
// A row's length alone decides the order of its additions, so its sums owe nothing to its layout
// or to the rows beside it.
#if defined(WEFT_KERNELS_FLOAT_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_FLOAT_SUMS_INL_H
#undef WEFT_KERNELS_FLOAT_SUMS_INL_H
#else
#define WEFT_KERNELS_FLOAT_SUMS_INL_H
#endif

#include "kernels/reduce/rule_accumulator-inl.h"

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

HWY_INLINE const float* floats_of(const strips& rows, index_t row) {
  return reinterpret_cast<const float*>(rows.data + row * rows.stride);
}

/// Each public function takes at most a vector's worth of rows, and leaves in their lanes the sums
/// of distances (`a`) and of squares (`b`), and the first elements (`pivots`).
template <class D>
class float_sums {
  using V = hn::Vec<D>;
  using rule = moments_rule;
  static constexpr auto max_lanes = static_cast<index_t>(hn::MaxLanes(D{}));

 public:
  /// Sums restart after this many terms and are then added to a total, so that they do not drift.
  static constexpr index_t run_length = 16;

  static HWY_INLINE void step(V x, V pivot, V& a, V& b) { rule::step(x, pivot, a, b); }

  /// For rows that lie end to end, a power of two of them to a vector.
  static HWY_INLINE void of_packed_rows(const strips& rows, V& a, V& b, V& pivots) {
    const hn::RebindToSigned<D> di;
    const auto starts =
        hn::And(hn::Iota(di, 0), hn::Set(di, -static_cast<std::int32_t>(rows.length)));
    const index_t total = rows.count * rows.length;
    switch (rows.length) {
      case 1: return sum_packed<1>(floats_of(rows, 0), total, starts, a, b, pivots);
      case 2: return sum_packed<2>(floats_of(rows, 0), total, starts, a, b, pivots);
      case 4: return sum_packed<4>(floats_of(rows, 0), total, starts, a, b, pivots);
      default: return sum_packed<8>(floats_of(rows, 0), total, starts, a, b, pivots);
    }
  }

  /// For rows shorter than a vector.
  static HWY_INLINE void of_partial_rows(const strips& rows, V& a, V& b, V& pivots) {
    by_fours<&sum_partial>(rows, a, b, pivots);
  }

  /// For rows of 1 to `run_length` vectors.
  static HWY_INLINE void of_short_rows(const strips& rows, V& a, V& b, V& pivots) {
    by_fours<&sum_short>(rows, a, b, pivots);
  }

  static HWY_INLINE void of_long_rows(const strips& rows, V& a, V& b, V& pivots) {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN float parts[2][max_lanes * max_lanes];
    HWY_ALIGN float firsts[max_lanes] = {};
    for (index_t row = 0; row < rows.count; ++row) {
      a = b = hn::Zero(d);
      firsts[row] = *floats_of(rows, row);
      add_long_row(floats_of(rows, row), rows.length, a, b);
      hn::Store(a, d, parts[0] + row * lanes);
      hn::Store(b, d, parts[1] + row * lanes);
    }
    a = fold_lanes<rule>(d, parts[0], rows.count, lanes);
    b = fold_lanes<rule>(d, parts[1], rows.count, lanes);
    pivots = hn::Load(d, firsts);
  }

 private:
  /// Folds `Vectors` vectors into one. `x` has `count` elements, at least one. `starts` has the
  /// first lane of each lane's row.
  template <index_t Vectors, class Starts>
  static HWY_INLINE void sum_packed(const float* x, index_t count, Starts starts, V& a, V& b,
                                    V& pivots) {
    const D d;
    if constexpr (Vectors == 1) {
      pivots = load_up_to(d, x, count);
      a = hn::Sub(pivots, hn::TableLookupLanes(pivots, hn::IndicesFromVec(d, starts)));
      b = hn::Mul(a, a);
    } else {
      const index_t half = Vectors / 2 * lanes_of(d);
      sum_packed<Vectors / 2>(x, count, starts, a, b, pivots);
      V next_a = a, next_b = b, next_pivots = pivots;
      if (count > half)
        sum_packed<Vectors / 2>(x + half, count - half, starts, next_a, next_b, next_pivots);
      a = fold_pairs<rule>(d, a, next_a);
      b = fold_pairs<rule>(d, b, next_b);
      pivots = hn::ConcatEven(d, next_pivots, pivots);
    }
  }

  /// Where there are fewer, the last is repeated.
  using four_rows = const float* const[4];

  /// Four rows share a loop, and their first folds stay in registers.
  template <auto Sum>
  static HWY_INLINE void by_fours(const strips& rows, V& a, V& b, V& pivots) {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN float parts[2][max_lanes / 4 * max_lanes];
    HWY_ALIGN float firsts[max_lanes] = {};
    index_t fours = 0;
    for (index_t row = 0; row < rows.count; row += 4, ++fours) {
      const auto next = [&](index_t k) {
        return floats_of(rows, std::min(row + k, rows.count - 1));
      };
      four_rows x{floats_of(rows, row), next(1), next(2), next(3)};
      firsts[row] = *x[0];
      firsts[row + 1] = *x[1];
      firsts[row + 2] = *x[2];
      firsts[row + 3] = *x[3];
      Sum(x, rows.length, parts[0] + fours * lanes, parts[1] + fours * lanes);
    }
    a = fold_lanes<rule>(d, parts[0], fours, lanes / 4);
    b = fold_lanes<rule>(d, parts[1], fours, lanes / 4);
    pivots = hn::Load(d, firsts);
  }

  /// Leaves the sums of each of four rows in a quarter of a vector.
  static HWY_INLINE void store_quarters(V w, V x, V y, V z, float* to) {
    const D d;
    hn::Store(fold_pairs<rule>(d, fold_pairs<rule>(d, w, x), fold_pairs<rule>(d, y, z)), d, to);
  }

  /// The last vector of a row, with `pivot` in place of the elements before the `i`th.
  static HWY_INLINE V load_rest(const float* x, index_t i, index_t length, V pivot) {
    const D d;
    const index_t last = length - lanes_of(d);
    const auto counted = hn::FirstN(d, static_cast<std::size_t>(i - last));
    return hn::IfThenElse(counted, pivot, hn::LoadU(d, x + last));
  }

  static HWY_INLINE V partial_distances(const float* x, index_t length) {
    const D d;
    return hn::IfThenElseZero(hn::FirstN(d, static_cast<std::size_t>(length)),
                              hn::Sub(load_first(d, x, length), hn::Set(d, *x)));
  }

  static HWY_INLINE void sum_partial(four_rows& rows, index_t length, float* a, float* b) {
    const V w = partial_distances(rows[0], length), x = partial_distances(rows[1], length);
    const V y = partial_distances(rows[2], length), z = partial_distances(rows[3], length);
    store_quarters(w, x, y, z, a);
    store_quarters(hn::Mul(w, w), hn::Mul(x, x), hn::Mul(y, y), hn::Mul(z, z), b);
  }

  static HWY_INLINE void sum_short(four_rows& x, index_t length, float* a, float* b) {
    const D d;
    const V p0 = hn::Set(d, *x[0]), p1 = hn::Set(d, *x[1]);
    const V p2 = hn::Set(d, *x[2]), p3 = hn::Set(d, *x[3]);
    V a0 = hn::Zero(d), a1 = a0, a2 = a0, a3 = a0;
    V b0 = a0, b1 = a0, b2 = a0, b3 = a0;
    index_t i = 0;
    do {
      step(hn::LoadU(d, x[0] + i), p0, a0, b0);
      step(hn::LoadU(d, x[1] + i), p1, a1, b1);
      step(hn::LoadU(d, x[2] + i), p2, a2, b2);
      step(hn::LoadU(d, x[3] + i), p3, a3, b3);
      i += lanes_of(d);
    } while (i + lanes_of(d) <= length);
    if (i < length) {
      step(load_rest(x[0], i, length, p0), p0, a0, b0);
      step(load_rest(x[1], i, length, p1), p1, a1, b1);
      step(load_rest(x[2], i, length, p2), p2, a2, b2);
      step(load_rest(x[3], i, length, p3), p3, a3, b3);
    }
    store_quarters(a0, a1, a2, a3, a);
    store_quarters(b0, b1, b2, b3, b);
  }

  static HWY_INLINE void add_long_row(const float* x, index_t length, V& a, V& b) {
    const D d;
    const index_t lanes = lanes_of(d);
    const V pivot = hn::Set(d, x[0]);
    index_t i = 0;
    for (const index_t end = length / (4 * lanes) * (4 * lanes); i < end;) {
      V a0 = hn::Zero(d), a1 = a0, a2 = a0, a3 = a0;
      V b0 = a0, b1 = a0, b2 = a0, b3 = a0;
      for (const index_t stop = std::min(i + run_length * 4 * lanes, end); i < stop;
           i += 4 * lanes) {
        step(hn::LoadU(d, x + i), pivot, a0, b0);
        step(hn::LoadU(d, x + i + lanes), pivot, a1, b1);
        step(hn::LoadU(d, x + i + 2 * lanes), pivot, a2, b2);
        step(hn::LoadU(d, x + i + 3 * lanes), pivot, a3, b3);
      }
      a = hn::Add(a, hn::Add(hn::Add(a0, a1), hn::Add(a2, a3)));
      b = hn::Add(b, hn::Add(hn::Add(b0, b1), hn::Add(b2, b3)));
    }
    for (; i + lanes <= length; i += lanes) step(hn::LoadU(d, x + i), pivot, a, b);
    if (i < length) step(load_rest(x, i, length, pivot), pivot, a, b);
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
