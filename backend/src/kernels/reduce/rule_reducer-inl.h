// Runs a rule over rows or columns of elements, on one target.
#if defined(WEFT_KERNELS_RULE_REDUCER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_RULE_REDUCER_INL_H
#undef WEFT_KERNELS_RULE_REDUCER_INL_H
#else
#define WEFT_KERNELS_RULE_REDUCER_INL_H
#endif

#include "kernels/reduce/reducer_finish-inl.h"
#include "kernels/reduce/reducer_rules-inl.h"

#include <weft/backend/simd/convert-inl.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// Combines neighbouring lanes: those of `low` into the lower half, of `high` into the upper.
template <class Combining, class D, class V>
HWY_INLINE V fold_pairs(D d, V low, V high) {
  return Combining::combine(hn::ConcatEven(d, high, low), hn::ConcatOdd(d, high, low));
}
#endif

/// Lane i of the result combines the i-th run of `width` lanes in `count` vectors. Folding many
/// vectors together takes three operations for each, against two for every halving of one alone.
template <class Combining, class D>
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
      hn::Store(fold_pairs<Combining>(d, low, high), d, vectors + i * lanes);
    }
  }
#endif
  return hn::Load(d, vectors);
}

/// Half-precision `Stored` elements suit only rules whose identity is zero.
template <class Rule, class Stored>
class rule_reducer : public reducer {
  using T = typename Rule::element;
  using lane = typename Rule::lane;
  using state = typename Rule::state;
  using batch_type = state_batch<wide_t<T>>;
  using D = hn::CappedTag<lane, 64 / sizeof(lane)>;
  using V = hn::Vec<D>;
  using element_tag = hn::Rebind<T, D>;
  using elements = hn::Vec<element_tag>;
  static constexpr auto max_lanes = static_cast<index_t>(hn::MaxLanes(D{}));

 public:
  void reduce_rows(std::byte* batch, index_t first, index_t count, const std::byte* data,
                   index_t stride, index_t length) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN lane a[max_lanes * max_lanes];
    HWY_ALIGN lane b[max_lanes * max_lanes];
    HWY_ALIGN T pivots[max_lanes] = {};
    for (index_t done = 0; done < count; done += lanes) {
      const index_t rows = std::min(lanes, count - done);
      for (index_t row = 0; row < rows; ++row) {
        const auto* x = reinterpret_cast<const Stored*>(data + (done + row) * stride);
        if constexpr (Rule::centred) pivots[row] = length > 0 && std::isfinite(x[0]) ? x[0] : 0;
        reduce_row(x, length, pivots[row], a + row * lanes, b + row * lanes);
      }
      const V total_a = fold_lanes<Rule>(d, a, rows, lanes);
      const V total_b =
          Rule::uses_b ? fold_lanes<additive_rule<T>>(d, b, rows, lanes) : hn::Zero(d);
      record(batch, first + done, rows, length, total_a, total_b, hn::Load(element_tag{}, pivots));
    }
  }

  void reduce_columns(std::byte* batch, index_t first, index_t count, const std::byte* data,
                      index_t stride, index_t length) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    HWY_ALIGN lane a[capacity];
    HWY_ALIGN lane b[capacity];
    const auto at = [&](index_t row, index_t column) {
      return reinterpret_cast<const Stored*>(data + row * stride) + column;
    };
    const elements zeros = hn::Zero(element_tag{});
    for (index_t top = 0; top < length; top += band_rows) {
      const index_t bottom = std::min(top + band_rows, length);
      for (index_t column = 0; column < count; column += lanes) {
        const index_t width = std::min(lanes, count - column);
        elements pivots = width == lanes ? read(at(0, column)) : read(at(0, column), width, zeros);
        if constexpr (Rule::centred) {
          pivots = hn::IfThenElseZero(is_finite(element_tag{}, pivots), pivots);
        }
        V sum_a = top == 0 ? hn::Set(d, Rule::identity) : hn::Load(d, a + column);
        V sum_b = top == 0 ? hn::Zero(d) : hn::Load(d, b + column);
        for (index_t row = top; row < bottom; ++row) {
          __builtin_prefetch(at(row + band_rows, column));
          step(width == lanes ? read(at(row, column)) : read(at(row, column), width, zeros), pivots,
               sum_a, sum_b);
        }
        hn::Store(sum_a, d, a + column);
        hn::Store(sum_b, d, b + column);
        if (bottom < length) continue;
        record(batch, first + column, width, length, sum_a, sum_b, pivots);
      }
    }
  }

  void save(const std::byte* batch, index_t index, std::byte* saved) const override {
    const auto& states = *reinterpret_cast<const batch_type*>(batch);
    const state group{states.a[index], states.b[index], states.count[index]};
    std::memcpy(saved, &group, sizeof group);
  }

  void merge(std::byte* batch, index_t index, const std::byte* saved) const override {
    auto& states = *reinterpret_cast<batch_type*>(batch);
    state group{states.a[index], states.b[index], states.count[index]};
    state next;
    std::memcpy(&next, saved, sizeof next);
    Rule::merge(group, next);
    states.a[index] = group.a;
    states.b[index] = group.b;
    states.count[index] += next.count;
  }

  void finish(std::byte* batch, index_t count, [[maybe_unused]] const finishing& how,
              std::byte* results) const override {
    auto& states = *reinterpret_cast<batch_type*>(batch);
    if constexpr (std::integral<T>) {
      std::copy_n(states.a, count, reinterpret_cast<T*>(results));
    } else {
      finish_real<T>(states, count, how, results);
    }
  }

  index_t state_bytes() const override { return sizeof(state); }

 protected:
  // Rows are read a few at a time from end to end, while the next few are prefetched.
  static constexpr index_t band_rows = 8;

 private:
  static HWY_INLINE elements read(const Stored* x) { return load(D{}, x); }

  static HWY_INLINE elements read(const Stored* x, index_t count, [[maybe_unused]] elements rest) {
    if constexpr (half_precision<Stored>) {
      Stored padded[max_lanes] = {};
      std::copy_n(x, count, padded);
      return read(padded);
    } else {
      return load_first(element_tag{}, x, count, rest);
    }
  }

  static HWY_INLINE void step(elements x, elements pivot, V& a, V& b) {
    const V wide = widen(D{}, x);
    Rule::step(D{}, Rule::centred ? hn::Sub(wide, widen(D{}, pivot)) : wide, a, b);
  }

  /// Leaves one vector of each running value. Two of each hide the latency of the additions.
  static HWY_INLINE void reduce_row(const Stored* x, index_t length, T first, lane* a, lane* b) {
    const D d;
    const element_tag from;
    const index_t lanes = lanes_of(d);
    const elements pivot = hn::Set(from, first);
    V even_a = hn::Set(d, Rule::identity);
    V odd_a = even_a;
    V even_b = hn::Zero(d);
    V odd_b = even_b;
    index_t i = 0;
    for (; i + 2 * lanes <= length; i += 2 * lanes) {
      step(read(x + i), pivot, even_a, even_b);
      step(read(x + i + lanes), pivot, odd_a, odd_b);
    }
    if (i + lanes <= length) {
      step(read(x + i), pivot, even_a, even_b);
      i += lanes;
    }
    if (i < length) {
      const elements neutral =
          Rule::centred ? pivot : hn::Set(from, static_cast<T>(Rule::identity));
      step(read(x + i, length - i, neutral), pivot, odd_a, odd_b);
    }
    hn::Store(Rule::combine(even_a, odd_a), d, a);
    if constexpr (Rule::uses_b) hn::Store(hn::Add(even_b, odd_b), d, b);
  }

  /// Stores the finished states of `count` groups, one from each lane.
  static HWY_INLINE void record(std::byte* batch, index_t first, index_t count, index_t length, V a,
                                V b, [[maybe_unused]] elements pivots) {
    const D d;
    auto& states = *reinterpret_cast<batch_type*>(batch);
    if constexpr (Rule::centred) {
      const V shift = hn::Div(a, hn::Set(d, static_cast<double>(std::max<index_t>(length, 1))));
      const V squares = hn::NegMulAdd(a, shift, b);
      b = hn::IfThenZeroElse(hn::Lt(squares, hn::Zero(d)), squares);
      a = hn::Add(widen(d, pivots), shift);
    }
    if (std::same_as<lane, wide_t<T>> && count == lanes_of(d)) {
      hn::StoreU(a, d, reinterpret_cast<lane*>(states.a + first));
      hn::StoreU(b, d, reinterpret_cast<lane*>(states.b + first));
    } else {
      HWY_ALIGN lane parts[2 * max_lanes];
      hn::Store(a, d, parts);
      hn::Store(b, d, parts + max_lanes);
      std::copy_n(parts, count, states.a + first);
      std::copy_n(parts + max_lanes, count, states.b + first);
    }
    std::fill_n(states.count + first, count, static_cast<double>(length));
  }
};

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
