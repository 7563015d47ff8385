// The moments of floats for the norms, summed in float, which is three times as fast as in double.
// A group that float cannot serve is found from its sums, and summed again in double.
#if defined(WEFT_KERNELS_FLOAT_MOMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#undef WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#else
#define WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#endif

#include "kernels/rule_reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

using float_moments = rule_reducer<moments_rule<float>, float>;

#else

/// As in `moments_rule`, `a` sums the distances from a group's first element, and `b` their
/// squares.
class float_moments final : public rule_reducer<moments_rule<float>, float> {
  using in_double = rule_reducer<moments_rule<float>, float>;
  using rule = moments_rule<float>;
  using batch_type = state_batch<double>;
  using D = hn::CappedTag<float, 16>;
  using V = hn::Vec<D>;
  static constexpr auto max_lanes = static_cast<index_t>(hn::MaxLanes(D{}));

  // Sums restart after this many terms and are then added to a total, so that they do not drift.
  static constexpr index_t run_length = 16;

  // The most by which taking out the mean may shrink `b`, and so magnify its rounding.
  static constexpr float most_cancellation = 16;

  // The square of a distance can underflow only near zero.
  static constexpr float least_squares = 0x1p-100F;
  static constexpr float least_pivot = 0x1p-26F;

 public:
  void reduce_rows(std::byte* batch, index_t first, index_t count, const std::byte* data,
                   index_t stride, index_t length) const override {
    const rows_of_groups rows{data, stride, length, count};
    // Choosing outside the loop over rows matters when they are a vector or two long.
    if (length == 0) {
      in_double::reduce_rows(batch, first, count, data, stride, length);
    } else if (length < lanes_of(D{})) {
      reduce_rows_by<&sum_partial_rows>(batch, first, rows);
    } else if (length < run_length * lanes_of(D{})) {
      reduce_rows_by<&sum_short_rows>(batch, first, rows);
    } else {
      reduce_rows_by<&sum_long_rows>(batch, first, rows);
    }
  }

  void reduce_columns(std::byte* batch, index_t first, index_t count, const std::byte* data,
                      index_t stride, index_t length) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    if (count < lanes)
      return reduce_columns_with(load_part{count}, batch, first, count, data, stride, length);
    reduce_columns_with(load_whole{}, batch, first, count, data, stride, length);
  }

 private:
  struct load_whole {
    HWY_INLINE V operator()(const std::byte* x) const {
      return hn::LoadU(D{}, reinterpret_cast<const float*>(x));
    }
  };

  struct load_part {
    HWY_INLINE V operator()(const std::byte* x) const {
      return load_first(D{}, reinterpret_cast<const float*>(x), count, hn::Zero(D{}));
    }
    index_t count;
  };

  static HWY_INLINE void step(V x, V pivot, V& a, V& b) {
    rule::step(D{}, hn::Sub(x, pivot), a, b);
  }

  struct rows_of_groups {
    /// The last row stands in for those after it.
    const float* operator[](index_t row) const {
      return reinterpret_cast<const float*>(data + std::min(row, count - 1) * stride);
    }

    const std::byte* data;
    index_t stride;
    index_t length;
    index_t count;
  };

  /// Leaves the sums of each of four rows in a quarter of a vector.
  static HWY_INLINE void store_quarters(V w, V x, V y, V z, float* to) {
    const D d;
    hn::Store(fold_pairs<rule>(d, fold_pairs<rule>(d, w, x), fold_pairs<rule>(d, y, z)), d, to);
  }

  /// The elements of `x` from `i` on, of which there is less than a vector, and then `pivot`s.
  static HWY_INLINE V load_rest(const float* x, index_t i, index_t length, V pivot) {
    const D d;
    const index_t last = length - lanes_of(d);
    return hn::IfThenElse(hn::FirstN(d, static_cast<std::size_t>(i - last)), pivot,
                          hn::LoadU(d, x + last));
  }

  // Each of these sums four rows from `row` on, for `store_quarters`.

  static HWY_INLINE void sum_partial_rows(const rows_of_groups& rows, index_t row, float* a,
                                          float* b) {
    const auto distances = [&](const float* x) HWY_ATTR {
      const V pivot = hn::Set(D{}, x[0]);
      return hn::Sub(load_first(D{}, x, rows.length, pivot), pivot);
    };
    const V w = distances(rows[row]), x = distances(rows[row + 1]);
    const V y = distances(rows[row + 2]), z = distances(rows[row + 3]);
    store_quarters(w, x, y, z, a);
    store_quarters(hn::Mul(w, w), hn::Mul(x, x), hn::Mul(y, y), hn::Mul(z, z), b);
  }

  static HWY_INLINE void sum_short_rows(const rows_of_groups& rows, index_t row, float* a,
                                        float* b) {
    const D d;
    const float* const x[] = {rows[row], rows[row + 1], rows[row + 2], rows[row + 3]};
    const V p0 = hn::Set(d, *x[0]), p1 = hn::Set(d, *x[1]), p2 = hn::Set(d, *x[2]),
            p3 = hn::Set(d, *x[3]);
    V a0 = hn::Zero(d), a1 = a0, a2 = a0, a3 = a0;
    V b0 = a0, b1 = a0, b2 = a0, b3 = a0;
    index_t i = 0;
    do {
      step(hn::LoadU(d, x[0] + i), p0, a0, b0);
      step(hn::LoadU(d, x[1] + i), p1, a1, b1);
      step(hn::LoadU(d, x[2] + i), p2, a2, b2);
      step(hn::LoadU(d, x[3] + i), p3, a3, b3);
      i += lanes_of(d);
    } while (i + lanes_of(d) <= rows.length);
    if (i < rows.length) {
      step(load_rest(x[0], i, rows.length, p0), p0, a0, b0);
      step(load_rest(x[1], i, rows.length, p1), p1, a1, b1);
      step(load_rest(x[2], i, rows.length, p2), p2, a2, b2);
      step(load_rest(x[3], i, rows.length, p3), p3, a3, b3);
    }
    store_quarters(a0, a1, a2, a3, a);
    store_quarters(b0, b1, b2, b3, b);
  }

  static HWY_INLINE void sum_long_rows(const rows_of_groups& rows, index_t row, float* a,
                                       float* b) {
    V a0 = hn::Zero(D{}), a1 = a0, a2 = a0, a3 = a0;
    V b0 = a0, b1 = a0, b2 = a0, b3 = a0;
    add_long_row(rows[row], rows.length, a0, b0);
    if (row + 1 < rows.count) add_long_row(rows[row + 1], rows.length, a1, b1);
    if (row + 2 < rows.count) add_long_row(rows[row + 2], rows.length, a2, b2);
    if (row + 3 < rows.count) add_long_row(rows[row + 3], rows.length, a3, b3);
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

  template <auto SumFourRows>
  void reduce_rows_by(std::byte* batch, index_t first, const rows_of_groups rows) const {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN float a[max_lanes / 4 * max_lanes];
    HWY_ALIGN float b[max_lanes / 4 * max_lanes];
    HWY_ALIGN float pivots[max_lanes] = {};
    for (index_t done = 0; done < rows.count; done += lanes) {
      const index_t count = std::min(lanes, rows.count - done);
      index_t fours = 0;
      for (index_t row = done; row < done + count; row += 4, ++fours) {
        for (index_t k = 0; k < 4; ++k) pivots[4 * fours + k] = *rows[row + k];
        SumFourRows(rows, row, a + fours * lanes, b + fours * lanes);
      }
      record(batch, first + done, count, rows.length, fold_lanes<rule>(d, a, fours, lanes / 4),
             fold_lanes<rule>(d, b, fours, lanes / 4), hn::Load(d, pivots),
             [&](std::byte* to, index_t lane, index_t several) {
               in_double::reduce_rows(to, lane, several, rows.data + (done + lane) * rows.stride,
                                      rows.stride, rows.length);
             });
    }
  }

  /// Reads a band of rows at a time from end to end. The last vector overlaps the one before it.
  template <class Load>
  void reduce_columns_with(Load load, std::byte* batch, index_t first, index_t count,
                           const std::byte* data, index_t stride, index_t length) const {
    const D d;
    const index_t lanes = lanes_of(d);
    const index_t width = std::min(lanes, count);
    HWY_ALIGN float a[capacity];
    HWY_ALIGN float b[capacity];
    for (index_t top = 0; top < length; top += band_rows) {
      const index_t bottom = std::min(top + band_rows, length);
      for (index_t slot = 0; slot < count; slot += lanes) {
        const index_t column = std::min(slot, count - width);
        const std::byte* x = data + column * index_t{sizeof(float)};
        const V pivots = load(x);
        V sum_a = hn::Zero(d);
        V sum_b = sum_a;
        for (index_t row = top; row < bottom; ++row) {
          __builtin_prefetch(x + (row + band_rows) * stride);
          step(load(x + row * stride), pivots, sum_a, sum_b);
        }
        if (top > 0) {
          sum_a = hn::Add(sum_a, hn::Load(d, a + slot));
          sum_b = hn::Add(sum_b, hn::Load(d, b + slot));
        }
        hn::Store(sum_a, d, a + slot);
        hn::Store(sum_b, d, b + slot);
        if (bottom < length) continue;
        record(batch, first + column, width, length, sum_a, sum_b, pivots,
               [&](std::byte* to, index_t lane, index_t several) {
                 in_double::reduce_columns(to, lane, several, x + lane * index_t{sizeof(float)},
                                           stride, length);
               });
      }
    }
  }

  /// Stores the finished states of `count` groups, one from each lane. `redo(batch, lane, count)`
  /// sums some of them in double.
  template <class Redo>
  static HWY_INLINE void record(std::byte* batch, index_t first, index_t count, index_t length, V a,
                                V b, V pivots, const Redo& redo) {
    const D d;
    const V shift = hn::Mul(a, hn::Set(d, 1 / static_cast<float>(length)));
    const V squares = hn::NegMulAdd(a, shift, b);
    auto& states = *reinterpret_cast<batch_type*>(batch);
    store_wide(states, first, count, length, pivots, shift, squares);

    // Overflow and NaN fail the first test too.
    const V excess = hn::NegMulAdd(squares, hn::Set(d, most_cancellation), b);
    const auto trusted = hn::And(hn::Le(excess, hn::Zero(d)),
                                 hn::Or(hn::Ge(b, hn::Set(d, least_squares)),
                                        hn::Ge(hn::Abs(pivots), hn::Set(d, least_pivot))));
    const auto doubted = hn::AndNot(trusted, hn::FirstN(d, static_cast<std::size_t>(count)));
    if (HWY_LIKELY(hn::AllFalse(d, doubted))) return;
    std::uint16_t lanes[4] = {};
    hn::StoreMaskBits(d, doubted, reinterpret_cast<std::uint8_t*>(lanes));
    replace(states, first, lanes[0], redo);
  }

  static HWY_INLINE void store_wide(batch_type& states, index_t first, index_t count,
                                    index_t length, V pivots, V shift, V squares) {
    const hn::CappedTag<double, 8> wide;
    const hn::Rebind<float, decltype(wide)> narrow;
    HWY_ALIGN float parts[3][max_lanes];
    hn::Store(pivots, D{}, parts[0]);
    hn::Store(shift, D{}, parts[1]);
    hn::Store(squares, D{}, parts[2]);
    for (index_t i = 0; i < count; i += lanes_of(wide)) {
      const auto mean = hn::Add(hn::PromoteTo(wide, hn::Load(narrow, parts[0] + i)),
                                hn::PromoteTo(wide, hn::Load(narrow, parts[1] + i)));
      store_up_to(mean, wide, states.a + first + i, count - i);
      store_up_to(hn::PromoteTo(wide, hn::Load(narrow, parts[2] + i)), wide, states.b + first + i,
                  count - i);
      store_up_to(hn::Set(wide, static_cast<double>(length)), wide, states.count + first + i,
                  count - i);
    }
  }

  /// Changes only the doubted lanes, so that a state owes nothing to its neighbours.
  template <class Redo>
  static HWY_NOINLINE void replace(batch_type& states, index_t first, std::uint16_t doubted,
                                   const Redo& redo) {
    const index_t begin = std::countr_zero(doubted);
    const index_t end = 16 - std::countl_zero(doubted);
    batch_type exact;
    redo(reinterpret_cast<std::byte*>(&exact), begin, end - begin);
    for (index_t lane = begin; lane < end; ++lane) {
      if (((doubted >> lane) & 1) == 0) continue;
      states.a[first + lane] = exact.a[lane];
      states.b[first + lane] = exact.b[lane];
    }
  }
};

#endif

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
