// Copies and fills blocks of elements on one target.
#if defined(WEFT_KERNELS_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_COPY_INL_H
#undef WEFT_KERNELS_COPY_INL_H
#else
#define WEFT_KERNELS_COPY_INL_H
#endif

#include "kernels/copy/shuffles-inl.h"
#include "kernels/row_fetcher.hpp"
#include "support/mechanisms.hpp"

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Element by element. Where rows are short or far apart, it goes down them, and where
/// it takes turns on the same cache lines, in bands.
void copy_elements(block to, block from, index_t rows, index_t columns, auto element_bytes) {
  constexpr index_t band = 256, short_side = 8;
  const bool goes_down = std::min(rows, columns) < short_side
                             ? rows > columns
                             : std::abs(to.row_stride) < std::abs(to.column_stride);
  const index_t inner = goes_down ? rows : columns, outer = goes_down ? columns : rows;
  const index_t step = outer < short_side || goes_down ? band : inner;
  for (index_t first = 0; first < inner; first += step) {
    const index_t end = std::min(first + step, inner);
    for (index_t k = 0; k < outer; ++k) {
      if (goes_down) {
#pragma GCC unroll 4
        for (index_t i = first; i < end; ++i)
          std::memcpy(to.at(i, k).data, from.at(i, k).data, element_bytes);
      } else {
        const block source = from.at(k, 0);
#pragma GCC unroll 4
        for (index_t i = first; i < end; ++i)
          std::memcpy(to.at(k, i).data, source.at(0, i).data, element_bytes);
      }
    }
  }
}

template <class T>
using size_constant = std::integral_constant<std::size_t, sizeof(T)>;

/// Calls `visit` with the tag for rows of `count`: the widest that they fill, unless masks serve.
template <class T, class D = hn::ScalableTag<T>>
HWY_INLINE void with_tag_for(index_t count, const auto& visit) {
  if constexpr (!has_masked_access && hn::MaxLanes(D{}) > 1) {
    if (count < lanes_of(D{})) return with_tag_for<T, hn::Half<D>>(count, visit);
  }
  visit(D{});
}

/// One row, from contiguous elements or, if `Fill`, from one. `d` comes from `with_tag_for`.
template <bool Fill, class D, class T>
HWY_INLINE void copy_row(D d, T* to, const T* from, index_t count) {
  const index_t last = count - lanes_of(d);
  T first;
  std::memcpy(&first, from, sizeof first);
  const auto repeated = hn::Set(d, first);
  if (last >= 0) {
    // A narrower tag was chosen because the row is less than two of its vectors.
    const index_t end = std::same_as<D, hn::ScalableTag<T>> ? last : 1;
    for (index_t i = 0; i < end; i += lanes_of(d))
      hn::StoreU(Fill ? repeated : hn::LoadU(d, from + i), d, to + i);
    hn::StoreU(Fill ? repeated : hn::LoadU(d, from + last), d, to + last);
  } else if constexpr (has_masked_access) {
    store_first(Fill ? repeated : load_first(d, from, count), d, to, count);
  }
}

template <class T, bool Fill>
[[gnu::flatten]] void copy_rows(block to, block from, index_t rows, index_t columns,
                                bool is_scattered = false) {
  constexpr index_t rows_ahead = 12;
  const index_t row_bytes = columns * index_t{sizeof(T)};
  with_tag_for<T>(columns, [&](auto d) HWY_ATTR {
    for (index_t row = 0; row < rows; ++row) {
      if (is_scattered && row + rows_ahead < rows)
        row_fetcher(from.at(row + rows_ahead, 0).data, 0, row_bytes).fetch(row_bytes);
      copy_row<Fill>(d, typed<T>(to.at(row, 0)), typed<T>(from.at(row, 0)), columns);
    }
  });
}

template <class T>
void fill_rows(const block& to, const block& from, index_t rows, index_t columns) {
#if HWY_TARGET != HWY_SCALAR
  constexpr index_t size = sizeof(T);
  if constexpr (size >= 4) {
    const hn::CappedTag<T, 64 / sizeof(T)> d;
    if (from.row_stride == size && to.row_stride == columns * size && 2 * columns <= lanes_of(d)) {
      return spread(d, typed<T>(to), typed<T>(from), rows, columns);
    }
  }
#endif
  copy_rows<T, true>(to, from, rows, columns);
}

template <class T>
void copy_block_of(const block& to, const block& from, index_t rows, index_t columns) {
  constexpr index_t size = sizeof(T);
  if (to.column_stride == size && columns > 1) {
    // The hardware cannot foresee short rows that each lie on a page of their own.
    const bool is_scattered =
        from.row_stride >= 2048 && columns * size <= 1024 && is_on(mechanism::copy_prefetch);
    if (from.column_stride == size)
      return copy_rows<T, false>(to, from, rows, columns, is_scattered);
    if (from.column_stride == 0) return fill_rows<T>(to, from, rows, columns);
#if HWY_TARGET != HWY_SCALAR
    if constexpr (size >= 4) {
      if (const shuffle run = shuffle_for<T>(to, from, rows, columns))
        return run(to, from, rows, columns);
    }
#endif
  }
  copy_elements(to, from, rows, columns, size_constant<T>{});
}

/// Calls `visit` with an unsigned integer of this size.
HWY_INLINE void with_size(index_t bytes, const auto& visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

inline void copy_block(const block& to, const block& from, index_t rows, index_t columns,
                       index_t element_bytes) {
  if (element_bytes > 8 || !std::has_single_bit(static_cast<std::size_t>(element_bytes)))
    return copy_elements(to, from, rows, columns, static_cast<std::size_t>(element_bytes));
  with_size(element_bytes, [&]<class T>(T) { copy_block_of<T>(to, from, rows, columns); });
}

template <class T>
[[gnu::flatten]] void fill_steps_with(const stepped_block to, const T* element) {
  const bool runs_join = to.runs.column_stride == to.run * index_t{sizeof(T)};
  const auto fill = [&](index_t sample, index_t step, index_t count) HWY_ATTR {
    with_tag_for<T>(count, [&](auto d) HWY_ATTR {
      copy_row<true>(d, typed<T>(to.runs.at(sample, step)), element, count);
    });
  };
  for (index_t sample = 0; sample < to.samples; ++sample) {
    const index_t live = to.steps[sample];
    if (runs_join) {
      fill(sample, live, (to.steps.most - live) * to.run);
    } else {
      for (index_t step = live; step < to.steps.most; ++step) fill(sample, step, to.run);
    }
  }
}

inline void fill_steps(const stepped_block& to, const void* element, index_t element_bytes) {
  with_size(element_bytes,
            [&]<class T>(T) { fill_steps_with(to, static_cast<const T*>(element)); });
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
