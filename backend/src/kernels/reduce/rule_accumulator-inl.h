// Runs the rule of a built-in statistic over rows or columns of elements, on one target.
#if defined(WEFT_KERNELS_RULE_ACCUMULATOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#undef WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#else
#define WEFT_KERNELS_RULE_ACCUMULATOR_INL_H
#endif

#include "kernels/partial-inl.h"
#include "support/mechanisms.hpp"

#include <weft/backend/abi/statistic.hpp>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// Combines neighbouring lanes: those of `low` into the lower half, of `high` into the upper.
template <class Rule, class D, class V>
HWY_INLINE V fold_pairs(D d, V low, V high) {
  return Rule::combine(d, hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
}
#endif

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

/// The rule for a mean and a variance. It sums the distances from a pivot within the group, and
/// their squares, so that a large mean cancels before it can swamp the variance.
struct moments_rule {
  using lane = double;
  static constexpr lane identity = 0;

  template <class D, class V>
  static HWY_INLINE V combine(D, V a, V b) {
    return hn::Add(a, b);
  }

  template <class V>
  static HWY_INLINE void step(V x, V pivot, V& distances, V& squares) {
    x = hn::Sub(x, pivot);
    distances = hn::Add(distances, x);
    squares = hn::MulAdd(x, x, squares);
  }
};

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

  void take_rows(std::byte* batch, index_t first, index_t count, const std::byte* data,
                 index_t stride, index_t length) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN lane a[max_lanes * max_lanes];
    HWY_ALIGN lane b[max_lanes * max_lanes];
    HWY_ALIGN lane pivots[max_lanes] = {};
    for (index_t done = 0; done < count; done += lanes) {
      const index_t rows = std::min(lanes, count - done);
      for (index_t row = 0; row < rows; ++row) {
        const auto* x = reinterpret_cast<const T*>(data + (done + row) * stride);
        if constexpr (is_moments) pivots[row] = length > 0 && std::isfinite(x[0]) ? x[0] : 0;
        take_row(x, length, pivots[row], a + row * lanes, b + row * lanes);
      }
      const V squares = is_moments ? fold_lanes<Rule>(d, b, rows, lanes) : hn::Zero(d);
      record(batch, first + done, rows, length, fold_lanes<Rule>(d, a, rows, lanes), squares,
             hn::Load(d, pivots));
    }
  }

  void take_columns(std::byte* batch, index_t first, index_t count, const std::byte* data,
                    index_t stride, index_t length) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN lane a[batch_capacity];
    HWY_ALIGN lane b[batch_capacity];
    const auto at = [&](index_t row, index_t column) {
      return reinterpret_cast<const T*>(data + row * stride) + column;
    };
    const index_t rows_ahead = is_on(mechanism::column_prefetch) ? band_rows : 0;
    for (index_t top = 0; top < length; top += band_rows) {
      const index_t bottom = std::min(top + band_rows, length);
      for (index_t column = 0; column < count; column += lanes) {
        const index_t width = std::min(lanes, count - column);
        V pivots = read(at(0, column), width);
        if constexpr (is_moments) pivots = hn::IfThenElseZero(is_finite(d, pivots), pivots);
        V sum_a = top == 0 ? hn::Set(d, Rule::identity) : hn::Load(d, a + column);
        V sum_b = top == 0 ? hn::Zero(d) : hn::Load(d, b + column);
        for (index_t row = top; row < bottom; ++row) {
          __builtin_prefetch(at(row + rows_ahead, column));
          step(read(at(row, column), width), pivots, sum_a, sum_b);
        }
        hn::Store(sum_a, d, a + column);
        hn::Store(sum_b, d, b + column);
        if (bottom == length) record(batch, first + column, width, length, sum_a, sum_b, pivots);
      }
    }
  }

  void save(const std::byte* batch, index_t index, std::byte* saved) const override {
    const auto& states = *reinterpret_cast<const batch_type*>(batch);
    const saved_state group{states.total[index], states.spread[index], states.count[index]};
    std::memcpy(saved, &group, sizeof group);
  }

  void merge(std::byte* batch, index_t index, const std::byte* saved) const override {
    auto& states = *reinterpret_cast<batch_type*>(batch);
    saved_state next;
    std::memcpy(&next, saved, sizeof next);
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

  index_t state_bytes() const override { return sizeof(saved_state); }

 protected:
  // Columns are read a few rows at a time, from end to end, while the next few are prefetched.
  static constexpr index_t band_rows = 8;

 private:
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

  /// Stores the states of `count` groups, one from each lane.
  static HWY_INLINE void record(std::byte* batch, index_t first, index_t count, index_t length, V a,
                                V b, [[maybe_unused]] V pivots) {
    const D d;
    auto& states = *reinterpret_cast<batch_type*>(batch);
    if constexpr (is_moments) {
      const V shift = hn::Div(a, hn::Set(d, static_cast<double>(std::max<index_t>(length, 1))));
      const V squares = hn::NegMulAdd(a, shift, b);
      b = hn::IfThenZeroElse(hn::Lt(squares, hn::Zero(d)), squares);
      a = hn::Add(pivots, shift);
    }
    if constexpr (std::same_as<lane, total>) {
      store_up_to(a, d, states.total + first, count);
      store_up_to(b, d, states.spread + first, count);
    } else {
      HWY_ALIGN lane narrow[max_lanes];
      hn::Store(a, d, narrow);
      std::copy_n(narrow, count, states.total + first);
      std::fill_n(states.spread + first, count, 0);
    }
    std::fill_n(states.count + first, count, static_cast<double>(length));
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
