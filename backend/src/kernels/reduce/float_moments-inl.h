// The moments of floats for the norms, summed in float, which is over twice as fast as in double.
// A group that float cannot serve is found from its sums, and summed again in double.
#if defined(WEFT_KERNELS_FLOAT_MOMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#undef WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#else
#define WEFT_KERNELS_FLOAT_MOMENTS_INL_H
#endif

#include "kernels/reduce/float_sums-inl.h"
#include "kernels/row_fetcher.hpp"

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

using float_moments = rule_accumulator<moments_rule, float>;

#else

/// `a` sums a group's distances from a pivot within its range, and `b` their squares.
class float_moments : public rule_accumulator<moments_rule, float> {
  using in_double = rule_accumulator<moments_rule, float>;
  using D = hn::CappedTag<float, 16>;
  using V = hn::Vec<D>;
  using sums = float_sums<D>;
  static constexpr auto max_lanes = static_cast<index_t>(hn::MaxLanes(D{}));

  // The most by which taking out the mean may shrink `b`, and so magnify its rounding.
  static constexpr float most_cancellation = 8;

  // The square of a distance can underflow only near zero.
  static constexpr float least_squares = 0x1p-100F;
  static constexpr float least_pivot = 0x1p-26F;

 public:
  void take_rows(std::byte* batch, index_t first, const strips& rows) const override {
    const index_t length = rows.length;
    if (length == 0 || !is_on(mechanism::float_moments))
      return in_double::take_rows(batch, first, rows);
    const index_t lanes = lanes_of(D{});
    if (length >= (is_on(mechanism::short_moments) ? sums::run_length : 1) * lanes)
      return reduce<&sums::of_long_rows>(batch, first, rows);
    if (length >= lanes) return reduce<&sums::of_short_rows>(batch, first, rows);
    if (is_on(mechanism::packed_moments) && rows.stride == length * index_t{sizeof(float)} &&
        std::has_single_bit(static_cast<std::size_t>(length))) {
      return reduce<&sums::of_packed_rows>(batch, first, rows);
    }
    reduce<&sums::of_partial_rows>(batch, first, rows);
  }

  void take_columns(std::byte* batch, index_t first, const strips& columns) const override {
    const D d;
    const index_t lanes = lanes_of(d);
    if (!is_on(mechanism::float_moments)) return in_double::take_columns(batch, first, columns);
    if (columns.count < lanes)
      return take_columns_with(load_part{columns.count}, batch, first, columns);
    take_columns_with(load_whole{}, batch, first, columns);
  }

 private:
  struct load_whole {
    HWY_INLINE V operator()(const std::byte* x) const {
      return hn::LoadU(D{}, reinterpret_cast<const float*>(x));
    }
  };

  struct load_part {
    HWY_INLINE V operator()(const std::byte* x) const {
      return load_first(D{}, reinterpret_cast<const float*>(x), count);
    }
    index_t count;
  };

  template <auto Sum>
  HWY_NOINLINE void reduce(std::byte* batch, index_t first, const strips& rows) const {
    const D d;
    for (index_t done = 0; done < rows.count; done += lanes_of(d)) {
      const strips part{rows.data + done * rows.stride, rows.stride, rows.length,
                        std::min(lanes_of(d), rows.count - done)};
      V a = hn::Zero(d), b = a, pivots = a;
      Sum(part, a, b, pivots);
      record(batch, first + done, part.count, part.length, a, b, pivots,
             [&](std::byte* to, index_t lane, index_t several) {
               in_double::take_rows(
                   to, lane, {part.data + lane * rows.stride, rows.stride, rows.length, several});
             });
    }
  }

  /// Reads a band of rows at a time from end to end. The last vector overlaps the one before it.
  template <class Load>
  void take_columns_with(Load load, std::byte* batch, index_t first, const strips& columns) const {
    const std::byte* const data = columns.data;
    const index_t stride = columns.stride, length = columns.length, count = columns.count;
    const D d;
    const index_t lanes = lanes_of(d);
    const index_t width = std::min(lanes, count);
    HWY_ALIGN float a[batch_capacity];
    HWY_ALIGN float b[batch_capacity];
    for (index_t top = 0; top < length; top += band_rows) {
      const index_t bottom = std::min(top + band_rows, length);
      row_fetcher ahead(data + (top + 2 * band_rows) * stride, stride,
                        count * index_t{sizeof(float)});
      for (index_t slot = 0; slot < count; slot += lanes) {
        const index_t column = std::min(slot, count - width);
        const std::byte* x = data + column * index_t{sizeof(float)};
        // Summing a column again costs its whole vector, so take a pivot that is nearer the mean.
        const V half = hn::Set(d, 0.5F);
        const V pivots = hn::MulAdd(load(x), half, hn::Mul(load(x + (length - 1) * stride), half));
        V sum_a = hn::Zero(d);
        V sum_b = sum_a;
        if (is_on(mechanism::column_prefetch))
          ahead.fetch(band_rows * lanes * index_t{sizeof(float)});
        for (index_t row = top; row < bottom; ++row) {
          sums::step(load(x + row * stride), pivots, sum_a, sum_b);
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
                 in_double::take_columns(
                     to, lane, {x + lane * index_t{sizeof(float)}, stride, length, several});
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
    const hn::CappedTag<double, std::min<std::size_t>(max_lanes, 8)> wide;
    const hn::Rebind<float, decltype(wide)> narrow;
    HWY_ALIGN float parts[3][max_lanes];
    hn::Store(pivots, D{}, parts[0]);
    hn::Store(shift, D{}, parts[1]);
    hn::Store(squares, D{}, parts[2]);
    for (index_t i = 0; i < count; i += lanes_of(wide)) {
      const auto mean = hn::Add(hn::PromoteTo(wide, hn::Load(narrow, parts[0] + i)),
                                hn::PromoteTo(wide, hn::Load(narrow, parts[1] + i)));
      store_up_to(mean, wide, states.total + first + i, count - i);
      store_up_to(hn::PromoteTo(wide, hn::Load(narrow, parts[2] + i)), wide,
                  states.spread + first + i, count - i);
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
      states.total[first + lane] = exact.total[lane];
      states.spread[first + lane] = exact.spread[lane];
    }
  }
};

#endif

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
