// Gathers and scatters the entries of tables on one target.
#if defined(WEFT_KERNELS_LOOKUP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_LOOKUP_INL_H
#undef WEFT_KERNELS_LOOKUP_INL_H
#else
#define WEFT_KERNELS_LOOKUP_INL_H
#endif

#include "kernels/copy/copy-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// The start of one row of a `lookup`.
template <class Index>
struct lookup_row {
  HWY_INLINE lookup_row after(index_t steps, const lookup_loop& along) const {
    return {plain + steps * along.plain, table + steps * along.table,
            indices + steps * along.indices};
  }

  HWY_INLINE index_t index() const {
    Index number;
    std::memcpy(&number, indices, sizeof number);
    return number;
  }

  std::byte* plain;
  std::byte* table;
  const std::byte* indices;
};

template <class Index>
HWY_INLINE void for_each_plane(const lookup& pairs, const auto& visit) {
  const lookup_row<Index> first{pairs.plain, pairs.table, pairs.indices};
  for (index_t plane = 0; plane < pairs.planes.count; ++plane)
    visit(first.after(plane, pairs.planes));
}

/// Whether each row is one entry, and contiguous on both sides.
inline bool has_whole_rows(const lookup& pairs, index_t size) {
  const lookup_loop& columns = pairs.columns;
  return columns.count > 1 && columns.indices == 0 && columns.plain == size &&
         columns.table == size;
}

template <class Index>
HWY_INLINE void for_each_pair(const lookup& pairs, const auto& visit) {
  for_each_plane<Index>(pairs, [&](lookup_row<Index> plane) HWY_ATTR {
    for (index_t row = 0; row < pairs.rows.count; ++row) {
      lookup_row<Index> at = plane.after(row, pairs.rows);
#pragma GCC unroll 4
      for (index_t left = pairs.columns.count; left > 0; --left, at = at.after(1, pairs.columns))
        visit(at);
    }
  });
}

template <class T, class Index>
[[gnu::flatten]] void gather_as(const lookup pairs) {
  if (!has_whole_rows(pairs, sizeof(T))) {
    return for_each_pair<Index>(pairs, [&](lookup_row<Index> at) HWY_ATTR {
      std::memcpy(at.plain, at.table + at.index() * pairs.entry_stride, sizeof(T));
    });
  }
  with_tag_for<T>(pairs.columns.count, [&](auto d) HWY_ATTR {
    for_each_plane<Index>(pairs, [&](lookup_row<Index> at) HWY_ATTR {
      for (index_t left = pairs.rows.count; left > 0; --left, at = at.after(1, pairs.rows))
        copy_row<false>(d, reinterpret_cast<T*>(at.plain),
                        reinterpret_cast<const T*>(at.table + at.index() * pairs.entry_stride),
                        pairs.columns.count);
    });
  });
}

inline void gather(const lookup& pairs, index_t element_bytes) {
  with_size(element_bytes, [&]<class T>(T) {
    pairs.index_bytes == 4 ? gather_as<T, std::int32_t>(pairs) : gather_as<T, std::int64_t>(pairs);
  });
}

/// Adds a contiguous row, in ever shorter vectors.
template <class T>
HWY_INLINE void add_row(T* sums, const T* terms, index_t count) {
  index_t i = 0;
  const auto add = [&](auto d) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(d, sums + i), hn::LoadU(d, terms + i)), d, sums + i);
    i += lanes_of(d);
  };
  const auto in_vectors_of = [&](auto d) HWY_ATTR {
    while (i + lanes_of(d) <= count) add(d);
  };
  // A loop of one vector is a third slower where its code happens to cross a cache line.
  const hn::ScalableTag<T> widest;
  while (i + 4 * lanes_of(widest) <= count) add(widest), add(widest), add(widest), add(widest);
  in_vectors_of(widest);
  in_vectors_of(hn::CappedTag<T, 16 / sizeof(T)>{});
  in_vectors_of(hn::CappedTag<T, 1>{});
}

/// Calls `add` at each step along a loop whose index is from `first` on, and below `first + count`.
/// A branch could not foresee which fall in a part of the table, so those are listed first.
template <bool IsPart, class Index>
HWY_INLINE void for_each_held(lookup_row<Index> start, const lookup_loop along, index_t first,
                              index_t count, const auto& add) {
  const auto is_held = [&](index_t step) {
    return static_cast<std::uint64_t>(start.after(step, along).index() - first) <
           static_cast<std::uint64_t>(count);
  };
  if constexpr (IsPart) {
    constexpr index_t band = 256;
    index_t own[band];
    for (index_t top = 0; top < along.count; top += band) {
      index_t found = 0;
      for (index_t step = top; step < std::min(top + band, along.count); ++step) {
        own[found] = step;
        found += is_held(step) ? 1 : 0;
      }
      for (index_t k = 0; k < found; ++k) add(start.after(own[k], along));
    }
  } else {
    for (index_t step = 0; step < along.count; ++step) {
      if (HWY_LIKELY(is_held(step))) add(start.after(step, along));
    }
  }
}

template <class T, class Index, bool IsPart>
[[gnu::flatten]] void scatter_as(const lookup pairs, index_t first, index_t count) {
  using row = lookup_row<Index>;
  const auto sums = [&](row at) {
    return reinterpret_cast<T*>(at.table + (at.index() - first) * pairs.entry_stride);
  };
  const auto add_one = [&](row at) { *sums(at) += *reinterpret_cast<const T*>(at.plain); };
  const auto for_each_entry = [&](const auto& add) HWY_ATTR {
    for_each_plane<Index>(pairs, [&](row plane) HWY_ATTR {
      for_each_held<IsPart>(plane, pairs.rows, first, count, add);
    });
  };
  if (has_whole_rows(pairs, sizeof(T))) {
    for_each_entry([&](row at) HWY_ATTR {
      add_row(sums(at), reinterpret_cast<const T*>(at.plain), pairs.columns.count);
    });
  } else if (pairs.columns.indices == 0) {
    for_each_entry([&](row at) HWY_ATTR {
      const block sum{reinterpret_cast<std::byte*>(sums(at)), 0, pairs.columns.table};
      const block term{at.plain, 0, pairs.columns.plain};
#pragma GCC unroll 4
      for (index_t k = 0; k < pairs.columns.count; ++k)
        *typed<T>(sum.at(0, k)) += *typed<T>(term.at(0, k));
    });
  } else {
    for_each_plane<Index>(pairs, [&](row plane) HWY_ATTR {
      for (index_t step = 0; step < pairs.rows.count; ++step)
        for_each_held<IsPart>(plane.after(step, pairs.rows), pairs.columns, first, count, add_one);
    });
  }
}

inline void scatter(const lookup& pairs, index_t first, index_t count, bool is_part, dtype type) {
  const auto add = [&]<class T>(T) {
    const auto by = [&]<class Index>(Index) {
      is_part ? scatter_as<T, Index, true>(pairs, first, count)
              : scatter_as<T, Index, false>(pairs, first, count);
    };
    pairs.index_bytes == 4 ? by(std::int32_t{}) : by(std::int64_t{});
  };
  switch (type) {
    case dtype::float32: return add(float{});
    case dtype::float64: return add(double{});
    case dtype::int32: return add(std::uint32_t{});  // Unsigned, so that sums wrap.
    default: return add(std::uint64_t{});
  }
}

template <class T>
std::uint64_t largest_of(const index_run& indices, index_t count) {
  const hn::ScalableTag<T> d;
  auto best = hn::Zero(d);
  index_t i = 0;
  for (; indices.stride == sizeof(T) && i + lanes_of(d) <= count; i += lanes_of(d))
    best = hn::Max(best, hn::LoadU(d, reinterpret_cast<const T*>(indices.data) + i));
  T result = hn::GetLane(hn::MaxOfLanes(d, best));
  for (T next; i < count; ++i) {
    std::memcpy(&next, indices.data + i * indices.stride, sizeof next);
    result = std::max(result, next);
  }
  return static_cast<std::uint64_t>(static_cast<std::make_signed_t<T>>(result));
}

inline std::uint64_t largest(const index_run& indices, index_t count) {
  return indices.element_bytes == 4 ? largest_of<std::uint32_t>(indices, count)
                                    : largest_of<std::uint64_t>(indices, count);
}

inline const copy_kernels& own_copy_kernels() {
  static constexpr copy_kernels kernels{copy_block, gather, scatter, fill_steps, largest};
  return kernels;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
