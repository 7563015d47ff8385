// Finds the best elements on one target. Vectors skip all that cannot beat the k-th best so far,
// and the candidates that remain are thinned out whenever they fill their room.
#if defined(WEFT_KERNELS_SELECT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SELECT_INL_H
#undef WEFT_KERNELS_SELECT_INL_H
#else
#define WEFT_KERNELS_SELECT_INL_H
#endif

#include "kernels/copy/squares-inl.h"
#include "kernels/select/select.hpp"

#include <cmath>
#include <limits>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Signed integers, of which the better element has the lower. Both zeros are equal.
template <ranking Order, class D>
HWY_INLINE auto ranks_of(D, hn::Vec<D> x) {
  using T = hn::TFromD<D>;
  using range = std::numeric_limits<hwy::MakeSigned<T>>;
  const hn::RebindToSigned<D> whole;
  auto ranks = hn::BitCast(whole, x);
  if constexpr (std::floating_point<T>) {
    const auto magnitudes = hn::BitCast(whole, hn::Abs(x)), signs = hn::BroadcastSignBit(ranks);
    ranks = hn::IfThenElse(
        hn::RebindMask(whole, hn::IsNaN(x)),
        hn::Set(whole, Order == ranking::nan_or_smallest ? range::min() : range::max()),
        hn::Sub(hn::Xor(magnitudes, signs), signs));
  } else if constexpr (std::is_unsigned_v<T>) {
    ranks = hn::Xor(ranks, hn::Set(whole, range::min()));
  }
  return Order == ranking::largest ? hn::Not(ranks) : ranks;
}

template <class T, ranking Order>
struct selector {
  using rank_type = hwy::MakeSigned<T>;

  static HWY_INLINE T at(const block& row, index_t position) {
    return *typed<T>(row.at(0, position));
  }

  static HWY_INLINE index_t rank_of(T x) {
    const hn::CappedTag<T, 1> d;
    return hn::GetLane(ranks_of<Order>(d, hn::Set(d, x)));
  }

  static HWY_INLINE void write(const selection& wanted, index_t row, index_t place,
                               index_t position) {
    *typed<index_t>(wanted.positions.at(row, place)) = position;
    *typed<T>(wanted.values.at(row, place)) = at(wanted.x.at(row, 0), position);
  }

  template <class D>
  static HWY_INLINE auto may_beat(D d, hn::Vec<D> x, T bar) {
    const auto bars = hn::Set(d, bar);
    const auto is_better = Order == ranking::largest ? hn::Lt(bars, x) : hn::Lt(x, bars);
    if constexpr (std::floating_point<T>)
      return hn::Or(is_better, hn::IsNaN(Order == ranking::smallest ? bars : x));
    return is_better;
  }

  /// The first position from `next` on that may beat `bar`, or the end.
  static HWY_INLINE index_t skip_worse(const block& row, index_t next, index_t length, T bar) {
    const hn::ScalableTag<T> d;
    for (; row.column_stride == sizeof(T) && next + lanes_of(d) <= length; next += lanes_of(d)) {
      __builtin_prefetch(typed<T>(row) + next + fetched_bytes / sizeof(T));
      const auto found = may_beat(d, hn::LoadU(d, typed<T>(row) + next), bar);
      if (!hn::AllFalse(d, found)) return next + hn::FindFirstTrue(d, found);
    }
    while (next < length &&
           (Order == ranking::largest ? at(row, next) <= bar : at(row, next) >= bar))
      ++next;
    return next;
  }

  /// Leaves the best `k` at the start of the room, in order.
  static HWY_INLINE void search(const selection& wanted, const block& row) {
    candidate* const best = wanted.room;
    const index_t room = candidates_for(wanted.k, wanted.length);
    index_t count = 0, next = 0;
    for (; next < room; ++next) best[count++] = {rank_of(at(row, next)), next};
    while (next < wanted.length) {
      keep_best(best, wanted.k, std::exchange(count, wanted.k), false);
      const candidate bar = best[count - 1];
      for (; next < wanted.length && count < room; ++next) {
        next = skip_worse(row, next, wanted.length, at(row, bar.position));
        if (next == wanted.length) break;
        if (const index_t rank = rank_of(at(row, next)); rank < bar.rank)
          best[count++] = {rank, next};
      }
    }
    keep_best(best, wanted.k, count, true);
  }

  /// The best of a contiguous row. Each lane keeps its own, so that no branch depends on the data.
  static HWY_INLINE index_t first_best(const T* row, index_t length) {
    const hn::ScalableTag<T> d;
    const hn::RebindToSigned<decltype(d)> whole;
    auto best = ranks_of<Order>(d, hn::LoadU(d, row)), starts = hn::Zero(whole);
    for (index_t next = lanes_of(d); next < length; next += lanes_of(d)) {
      const index_t start = std::min(next, length - lanes_of(d));
      __builtin_prefetch(row + start + fetched_bytes / sizeof(T));
      const auto ranks = ranks_of<Order>(d, hn::LoadU(d, row + start));
      starts = hn::IfThenElse(hn::Lt(ranks, best), hn::Set(whole, static_cast<rank_type>(start)),
                              starts);
      best = hn::Min(best, ranks);
    }
    const auto positions = hn::IfThenElse(hn::Eq(best, hn::MinOfLanes(whole, best)),
                                          hn::Add(starts, hn::Iota(whole, 0)),
                                          hn::Set(whole, std::numeric_limits<rank_type>::max()));
    return hn::GetLane(hn::MinOfLanes(whole, positions));
  }

  /// The same for any row, one element at a time.
  static HWY_INLINE index_t first_best(const block& row, index_t length) {
    index_t best = 0;
    T bar = at(row, 0);
    if (Order != ranking::smallest && std::isnan(bar)) return best;
    for (index_t next = 1; next < length; ++next) {
      const T x = at(row, next);
      if (HWY_LIKELY(Order == ranking::largest ? x <= bar : x >= bar)) continue;
      if (!std::isnan(x)) {
        best = next, bar = x;
      } else if (Order != ranking::smallest) {
        return next;
      }
    }
    return best;
  }

  HWY_NOINLINE static void along(const selection wanted) {
    const bool has_vectors = wanted.x.column_stride == sizeof(T) &&
                             std::in_range<rank_type>(wanted.length) &&
                             wanted.length >= lanes_of(hn::ScalableTag<T>{});
    for (index_t row = 0; row < wanted.rows; ++row) {
      if (const block own = wanted.x.at(row, 0); wanted.k == 1) {
        write(wanted, row, 0,
              has_vectors ? first_best(typed<T>(own), wanted.length)
                          : first_best(own, wanted.length));
        continue;
      }
      search(wanted, wanted.x.at(row, 0));
      for (index_t place = 0; place < wanted.k; ++place)
        write(wanted, row, place, wanted.room[place].position);
    }
  }

  /// Widens them into the first row of `to`.
  template <class D>
  static HWY_INLINE void write_positions(D d, hn::Vec<D> positions, const block& to) {
    if constexpr (sizeof(rank_type) == sizeof(index_t)) {
      store_row(positions, d, to);
    } else {
      constexpr std::size_t half = (hn::MaxLanes(D{}) + 1) / 2;
      const hn::CappedTag<index_t, half> wide;
      HWY_ALIGN rank_type narrow[hn::MaxLanes(D{})];
      hn::Store(positions, d, narrow);
      for (index_t i = 0; i < lanes_of(d); i += lanes_of(wide))
        store_row(convert<index_t, rank_type>(wide, load(wide, narrow + i)), wide, to.at(0, i));
    }
  }

  /// One vector of rows. Each place goes to the best of what comes after the last place's.
  template <class D>
  static HWY_INLINE void take_rows(D d, const selection& wanted, index_t row) {
    const hn::RebindToSigned<D> whole;
    auto last = hn::Zero(whole), last_at = last;
    for (index_t place = 0; place < wanted.k; ++place) {
      auto best = hn::Set(whole, std::numeric_limits<rank_type>::max()), best_at = hn::Zero(whole);
      auto here = hn::Set(whole, static_cast<rank_type>(wanted.length));
      auto values = hn::Zero(d);
      for (index_t position = wanted.length - 1; position >= 0; --position) {
        const auto x = hn::LoadU(d, typed<T>(wanted.x.at(row, position)));
        const auto ranks = ranks_of<Order>(d, x);
        here = hn::Sub(here, hn::Set(whole, 1));
        auto loses = hn::Lt(best, ranks);
        if (place > 0) {
          const auto is_left =
              hn::Or(hn::Lt(last, ranks), hn::And(hn::Eq(last, ranks), hn::Lt(last_at, here)));
          loses = hn::Or(loses, hn::Not(is_left));
        }
        best = hn::IfThenElse(loses, best, ranks);
        best_at = hn::IfThenElse(loses, best_at, here);
        values = hn::IfThenElse(hn::RebindMask(d, loses), values, x);
      }
      last = best, last_at = best_at;
      store_row(values, d, wanted.values.at(row, place).transposed());
      write_positions(whole, best_at, wanted.positions.at(row, place).transposed());
    }
  }

  [[gnu::flatten]] static void across(const selection wanted) {
    const auto in_vectors_of = [&](auto d) HWY_ATTR {
      if (wanted.rows < lanes_of(d) || !std::in_range<rank_type>(wanted.length)) return false;
      for (index_t row = 0; row < wanted.rows; row += lanes_of(d))
        take_rows(d, wanted, std::min(row, wanted.rows - lanes_of(d)));
      return true;
    };
    if (!in_vectors_of(hn::ScalableTag<T>{}) &&
        !in_vectors_of(hn::CappedTag<T, 32 / sizeof(T)>{}) &&
        !in_vectors_of(hn::CappedTag<T, 16 / sizeof(T)>{}))
      along(wanted);
  }

  // So far ahead, a row's next lines arrive in time.
  static constexpr std::size_t fetched_bytes = 2048;
};

template <class T>
void with_selector(ranking order, const auto& visit) {
  if constexpr (std::floating_point<T>) {
    if (order == ranking::nan_or_smallest) return visit(selector<T, ranking::nan_or_smallest>{});
  }
  order == ranking::largest ? visit(selector<T, ranking::largest>{})
                            : visit(selector<T, ranking::smallest>{});
}

template <class T>
select_kernels make_select_kernels() {
  return {[](const selection& wanted) {
            with_selector<T>(wanted.order, [&](auto own) { own.along(wanted); });
          },
          [](const selection& wanted) {
            with_selector<T>(wanted.order, [&](auto own) { own.across(wanted); });
          }};
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
