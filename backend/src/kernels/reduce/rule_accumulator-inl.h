// Runs the rule of a built-in statistic over rows or columns of elements, on one target.
#if defined(WEFT_KERNELS_RULE_ACCUMULATOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#undef WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#else
#define WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/row_fetcher.hpp"
#include "support/mechanisms.hpp"

#include <weft/backend/abi/statistic.hpp>

#include <weft/backend/simd/pooling-inl.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Lane i of the result combines the i-th run of `width` lanes in `count` vectors. Folding many
/// vectors together takes three operations for each, against two for every halving of one alone.
template <class Rule, class D>
HWY_INLINE hn::Vec<D> fold_lanes(D d, hn::TFromD<D>* vectors, [[maybe_unused]] index_t count,
                                 [[maybe_unused]] index_t width) {
#if HWY_TARGET != HWY_SCALAR
  const index_t lanes = lanes_of(d);
  for (; width > 1; width /= 2) {
    const index_t last = count - 1;
    count = (count + 1) / 2;
    for (index_t i = 0; i < count; ++i) {
      const auto low = hn::Load(d, vectors + 2 * i * lanes);
      const auto high = hn::Load(d, vectors + std::min(2 * i + 1, last) * lanes);
      hn::Store(fold_pairs<Rule>(d, low, high), d, vectors + i * lanes);
    }
  }
#endif
  return hn::Load(d, vectors);
}

/// All of an accumulator but `finish`, for elements of type `T`.
template <class Rule, class T>
class rule_accumulator : public accumulator {
  static constexpr bool is_moments = std::same_as<Rule, moments_rule>;
  using lane = typename Rule::lane;
  using total = total_t<lane>;
  using D = hn::CappedTag<lane, 64 / sizeof(lane)>;
  using V = hn::Vec<D>;
  static constexpr auto max_lanes = static_cast<index_t>(hn::MaxLanes(D{}));

  struct saved_state {
    total value;
    total spread;
    double count;
  };

 public:
  using batch_type = state_batch<total>;

  void take_rows(std::byte* batch, index_t first, const strips& rows) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN lane a[max_lanes * max_lanes];
    HWY_ALIGN lane b[max_lanes * max_lanes];
    HWY_ALIGN lane pivots[max_lanes] = {};
    auto& states = counted(batch, first, rows);
    for (index_t done = 0; done < rows.count; done += lanes) {
      const index_t count = std::min(lanes, rows.count - done);
      if (rows.length == 0) {
        record(states, first + done, count, hn::Set(d, Rule::identity), hn::Zero(d), hn::Zero(d));
        continue;
      }
      for (index_t row = 0; row < count; ++row) {
        const auto* x = reinterpret_cast<const T*>(rows.data + (done + row) * rows.stride);
        const index_t length = rows.lengths ? rows.lengths[done + row] : rows.length;
        if constexpr (is_moments) pivots[row] = length > 0 && std::isfinite(x[0]) ? x[0] : 0;
        take_row(x, length, pivots[row], a + row * lanes, b + row * lanes);
      }
      const V squares = is_moments ? fold_lanes<Rule>(d, b, count, lanes) : hn::Zero(d);
      record(states, first + done, count, fold_lanes<Rule>(d, a, count, lanes), squares,
             hn::Load(d, pivots));
    }
  }

  void take_columns(std::byte* batch, index_t first, const strips& columns) const override {
    if (columns.windows.skips) return take_windows<2>(batch, first, columns);
    if (columns.windows.runs > 0) return take_windows<1>(batch, first, columns);
    const index_t lanes = lanes_of(D{});
    HWY_ALIGN lane a[batch_capacity];
    HWY_ALIGN lane b[batch_capacity];
    [[maybe_unused]] lane lengths[batch_capacity];
    column_band band{columns, counted(batch, first, columns), first, a, b};
    if (columns.lengths != nullptr) {
      if constexpr (std::same_as<lane, double>) {
        band.lengths = band.states.count + first;  // `counted` has just put them there.
      } else {
        for (index_t i = 0; i < columns.count; ++i)
          lengths[i] = static_cast<lane>(columns.lengths[i]);
        band.lengths = lengths;
      }
    }
    const index_t count = columns.count, length = columns.length;
    for (; band.bottom < length; band.top = band.bottom) {
      const bool is_last = count <= 4 * lanes || length - band.top < 2 * band_rows;
      band.bottom = is_last ? length : band.top + band_rows;
      index_t column = 0;
      for (; columns.lengths == nullptr && column + 4 * lanes <= count; column += 4 * lanes)
        take_band<true, 0, 1, 2, 3>(band, column);
      for (; column + lanes < count; column += 4 * lanes)
        take_band<false, 0, 1, 2, 3>(band, column);
      if (column < count) take_band<false, 0>(band, column);
    }
  }

  void save(const std::byte* batch, index_t count, std::byte* saved,
            index_t stride) const override {
    const auto& states = *reinterpret_cast<const batch_type*>(batch);
    for (index_t i = 0; i < count; ++i)
      new (saved + i * stride)
          saved_state{states.total[i], is_moments ? states.spread[i] : 0, states.count[i]};
  }

  void merge(std::byte* batch, index_t first, index_t count, const std::byte* saved,
             index_t stride) const override {
    for (index_t i = 0; i < count; ++i)
      extend(*reinterpret_cast<batch_type*>(batch), first + i,
             *reinterpret_cast<const saved_state*>(saved + i * stride));
  }

  index_t state_bytes() const override { return sizeof(saved_state); }

 protected:
  // Columns are read a few rows at a time, from end to end, while the next few are prefetched.
  static constexpr index_t band_rows = 8;

 private:
  static HWY_INLINE void extend(batch_type& states, index_t index, const saved_state next) {
    if (next.count == 0) return;
    total& value = states.total[index];
    if constexpr (is_moments) {
      const double distance = next.value - value;
      const double share = next.count / (states.count[index] + next.count);
      // An infinite mean absorbs a finite one, as in a plain sum.
      value += std::isfinite(distance) ? distance * share : next.value;
      states.spread[index] += next.spread + distance * (distance * (share * states.count[index]));
    } else {
      const hn::CappedTag<total, 1> one;
      value = hn::GetLane(Rule::combine(one, hn::Set(one, value), hn::Set(one, next.value)));
    }
    states.count[index] += next.count;
  }

  template <index_t>
  using vector = V;

  /// The rows from `top` to `bottom`, and the running values of the columns above them.
  struct column_band {
    strips all;
    batch_type& states;
    index_t first;
    lane* a;
    lane* b;
    const lane* lengths = nullptr;
    index_t top = 0;
    index_t bottom = 0;
  };

  /// Takes a vector of columns for each `K`. Unless they are `Plain`, columns may have lengths, and
  /// a vector that would pass the last column ends with it. Only a lone one can be partial.
  /// Columns that are taken twice give the same states twice.
  template <bool Plain, index_t... K>
  static HWY_INLINE void take_band(const column_band& band, index_t column) {
    const V zero = hn::Zero(D{});
    take_band_in<Plain, K...>(band, column, vector<K>(zero)..., vector<K>(zero)...,
                              vector<K>(zero)...);
  }

  /// The running values are parameters, since scalable vectors cannot be held in an array.
  template <bool Plain, index_t... K>
  static HWY_INLINE void take_band_in(const column_band& band, index_t column, vector<K>... a,
                                      vector<K>... b, vector<K>... neutral) {
    const D d;
    const index_t lanes = lanes_of(d), stride = band.all.stride;
    const index_t width = sizeof...(K) > 1 ? lanes : std::min(lanes, band.all.count);
    const index_t at[] = {Plain ? column + K * lanes
                                : std::min(column + K * lanes, band.all.count - width)...};
    const bool is_uneven = !Plain && band.lengths != nullptr;
    const auto elements = [&](index_t row) {
      return reinterpret_cast<const T*>(band.all.data + row * stride);
    };
    const auto is_live = [&](index_t row, index_t own) HWY_ATTR {
      return hn::Lt(hn::Set(d, static_cast<lane>(row)), load_up_to(d, band.lengths + own, width));
    };
    ((neutral =
          is_moments ? pivots_of(read(elements(0) + at[K], width)) : hn::Set(d, Rule::identity)),
     ...);
    if (is_moments && is_uneven) ((neutral = hn::IfThenElseZero(is_live(0, at[K]), neutral)), ...);
    ((a = band.top == 0 ? hn::Set(d, Rule::identity) : hn::Load(d, band.a + column + K * lanes)),
     ...);
    if (is_moments && band.top > 0) ((b = hn::Load(d, band.b + column + K * lanes)), ...);
    const bool fetches =
        band.top + 2 * band_rows <= band.all.length && is_on(mechanism::column_prefetch);
    for (index_t row = band.top; row < band.bottom; ++row) {
      const T* const x = elements(row);
      if (fetches) (__builtin_prefetch(elements(row + band_rows) + at[K]), ...);
      if (is_uneven) {
        (step(hn::IfThenElse(is_live(row, at[K]), read(x + at[K], width), neutral), neutral, a, b),
         ...);
      } else {
        (step(read(x + at[K], width), neutral, a, b), ...);
      }
    }
    if (band.bottom == band.all.length)
      return (record(band.states, band.first + at[K], width, a, b, neutral), ...);
    (hn::Store(a, d, band.a + column + K * lanes), ...);
    if (is_moments) (hn::Store(b, d, band.b + column + K * lanes), ...);
  }

  /// Two vectors of windows at a time, which start `Step` elements apart. The last ones overlap.
  template <index_t Step>
  static void take_windows(std::byte* batch, index_t first, const strips& given) {
    static_assert(max_lanes <= least_window_columns);
    constexpr index_t step_bytes = Step * sizeof(T), fetch_distance = 4096;
    const bool fetches = is_on(mechanism::column_prefetch);
    const D d;
    const strips all = given;
    batch_type& states = counted(batch, first, all);
    const index_t lanes = lanes_of(d), taps = all.length / all.windows.runs;
    const index_t span = 2 * lanes * step_bytes;
    for (index_t next = 0; next < all.count; next += 2 * lanes) {
      const index_t left = std::min(next, all.count - lanes);
      const index_t right = std::min(next + lanes, all.count - lanes);
      const auto tap = [&](index_t column, index_t offset) HWY_ATTR {
        const T* const x = reinterpret_cast<const T*>(all.data + offset) + Step * column;
        return convert<lane, T>(d, load_mingled<Step>(d, x));
      };
      const V left_pivots = pivots_of(tap(left, 0)), right_pivots = pivots_of(tap(right, 0));
      V left_a = hn::Set(d, Rule::identity), right_a = left_a;
      V left_b = hn::Zero(d), right_b = left_b;
      for (index_t run = 0; run < all.windows.runs; ++run) {
        index_t at = run * all.windows.run_stride;
        if (fetches)
          row_fetcher(all.data + at + left * step_bytes + fetch_distance, 0, span).fetch(span);
        for (index_t k = 0; k < taps; ++k, at += all.stride) {
          step(tap(left, at), left_pivots, left_a, left_b);
          step(tap(right, at), right_pivots, right_a, right_b);
        }
      }
      record(states, first + left, lanes, unmingled<Step>(d, left_a), unmingled<Step>(d, left_b),
             unmingled<Step>(d, left_pivots));
      record(states, first + right, lanes, unmingled<Step>(d, right_a), unmingled<Step>(d, right_b),
             unmingled<Step>(d, right_pivots));
    }
  }

  static HWY_INLINE V pivots_of(V x) {
    if constexpr (is_moments) return hn::IfThenElseZero(is_finite(D{}, x), x);
    return x;
  }

  /// The batch, with the counts of these strips set.
  static HWY_INLINE batch_type& counted(std::byte* batch, index_t first, const strips& x) {
    auto& states = *reinterpret_cast<batch_type*>(batch);
    const hn::ScalableTag<double> d;
    double* const counts = states.count + first;
    const index_t count = x.count, whole = count / lanes_of(d) * lanes_of(d);
    const auto length = hn::Set(d, static_cast<double>(x.length));
    if (const index_t* const lengths = x.lengths) {
      for (index_t i = 0; i < count; i += lanes_of(d))
        store_up_to(convert<double, index_t>(d, load_some(d, lengths + i, count - i)), d,
                    counts + i, count - i);
    } else {
      for (index_t i = 0; i < whole; i += lanes_of(d)) hn::StoreU(length, d, counts + i);
      if (whole < count) store_first(length, d, counts + whole, count - whole);
    }
    return states;
  }

  static HWY_INLINE V read(const T* x, index_t count = max_lanes) {
    return convert<lane, T>(D{}, load_some(D{}, x, count));
  }

  static HWY_INLINE void step(V x, [[maybe_unused]] V pivot, V& a, [[maybe_unused]] V& b) {
    if constexpr (is_moments) {
      Rule::step(x, pivot, a, b);
    } else {
      a = Rule::combine(D{}, a, Rule::term(D{}, x));
    }
  }

  /// Compares truth values in lanes of their own width, as far as whole vectors go. Returns how
  /// many.
  static HWY_INLINE index_t take_bytes(const bool* x, index_t length, V& a) {
    const hn::CappedTag<std::uint8_t, 64> d;
    const index_t lanes = lanes_of(d), end = length / (2 * lanes) * (2 * lanes);
    if (end == 0) return 0;
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(x);
    auto even = hn::LoadU(d, bytes), odd = even;
    for (index_t i = 0; i < end; i += 2 * lanes) {
      even = Rule::combine(d, even, hn::LoadU(d, bytes + i));
      odd = Rule::combine(d, odd, hn::LoadU(d, bytes + i + lanes));
    }
    HWY_ALIGN std::uint8_t found[64];
    hn::Store(Rule::combine(d, even, odd), d, found);
    for (index_t i = 0; i < lanes; i += lanes_of(D{}))
      step(read(reinterpret_cast<const bool*>(found + i)), a, a, a);
    return end;
  }

  /// Leaves one vector of each running value. Two of each hide the latency of combining.
  static HWY_INLINE void take_row(const T* x, index_t length, lane first, lane* a, lane* b) {
    const D d;
    const index_t lanes = lanes_of(d);
    const V neutral = hn::Set(d, is_moments ? first : Rule::identity);
    V even_a = hn::Set(d, Rule::identity);
    V odd_a = even_a;
    V even_b = hn::Zero(d);
    V odd_b = even_b;
    index_t i = 0;
    if constexpr (std::same_as<T, bool> && std::same_as<lane, lane_t<bool>>)
      i = take_bytes(x, length, even_a);
    for (; i + 2 * lanes <= length; i += 2 * lanes) {
      step(read(x + i), neutral, even_a, even_b);
      step(read(x + i + lanes), neutral, odd_a, odd_b);
    }
    if (i + lanes <= length) {
      step(read(x + i), neutral, even_a, even_b);
      i += lanes;
    }
    if (i < length) {
      const auto is_real = hn::FirstN(d, static_cast<std::size_t>(length - i));
      step(hn::IfThenElse(is_real, read(x + i, length - i), neutral), neutral, odd_a, odd_b);
    }
    hn::Store(Rule::combine(d, even_a, odd_a), d, a);
    if constexpr (is_moments) hn::Store(hn::Add(even_b, odd_b), d, b);
  }

  /// Completes the states of `count` groups, one from each lane.
  static HWY_INLINE void record(batch_type& states, index_t first, index_t count, V a,
                                [[maybe_unused]] V b, [[maybe_unused]] V pivots) {
    const D d;
    if constexpr (is_moments) {
      const V sizes = hn::Max(load_up_to(d, states.count + first, count), hn::Set(d, 1));
      moments_rule::conclude(d, pivots, sizes, a, b);
      store_up_to(b, d, states.spread + first, count);
    }
    if constexpr (std::same_as<lane, total>) {
      store_up_to(a, d, states.total + first, count);
    } else {
      const hn::CappedTag<total, 64 / sizeof(total)> wide;
      HWY_ALIGN lane narrow[max_lanes];
      hn::Store(a, d, narrow);
      for (index_t i = 0; i < count; i += lanes_of(wide))
        store_up_to(convert<total, lane>(wide, load(wide, narrow + i)), wide,
                    states.total + first + i, count - i);
    }
  }
};

/// One vector of finished groups, as the `finish` of a statistic's rule sees them.
template <class Total, class Result>
struct finished_groups {
  using D = hn::ScalableTag<Total>;
  using V = hn::Vec<D>;

  HWY_INLINE V total() const { return load_up_to(D{}, states.total + first, left); }
  HWY_INLINE V spread() const { return load_up_to(D{}, states.spread + first, left); }
  HWY_INLINE V count() const { return load_up_to(D{}, states.count + first, left); }

  /// The count, or 1 for an empty group.
  HWY_INLINE V divisor() const { return hn::Max(count(), hn::Set(D{}, 1)); }

  /// Writes `x` as the result's type, and returns what it was rounded to.
  template <class Field = int>
  HWY_INLINE V write(V x, Field field = {}) const {
    const auto rounded = convert<Result, Total>(D{}, x);
    std::byte* const results = to.data + static_cast<index_t>(field) * to.field_stride;
    store_some(rounded, D{}, reinterpret_cast<Result*>(results) + first, left);
    return convert<Total, Result>(D{}, rounded);
  }

  const state_batch<Total>& states;
  index_t first;
  index_t left;
  double epsilon;
  batch_results to;
};

/// `Base`, finished by a `statistic_rule`.
template <class Base, class Rule>
class finishing_accumulator final : public Base {
 public:
  void finish(std::byte* batch, index_t count, double epsilon, batch_results to) const override {
    using groups =
        finished_groups<total_t<typename Rule::accumulating::lane>, typename Rule::result>;
    const typename groups::D d;
    const auto& states = *reinterpret_cast<const typename Base::batch_type*>(batch);
    for (index_t i = 0; i < count; i += lanes_of(d)) {
      Rule::finish(d, groups{states, i, count - i, epsilon, to});
    }
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
