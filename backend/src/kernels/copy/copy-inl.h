// Copies blocks of elements on one target.
#if defined(WEFT_KERNELS_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_COPY_INL_H
#undef WEFT_KERNELS_COPY_INL_H
#else
#define WEFT_KERNELS_COPY_INL_H
#endif

#include "kernels/copy/copy.hpp"
#include "kernels/partial-inl.h"
#include "kernels/row_fetcher.hpp"
#include "support/mechanisms.hpp"

#include <array>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Element by element, with the longer side inside.
template <class Size>
void copy_elements(block to, block from, index_t rows, index_t columns, Size element_bytes) {
  if (rows > columns && columns < 8) {
    std::swap(rows, columns);
    to = to.transposed();
    from = from.transposed();
  }
  for (index_t row = 0; row < rows; ++row) {
    for (index_t column = 0; column < columns; ++column) {
      std::memcpy(to.at(row, column).data, from.at(row, column).data, element_bytes);
    }
  }
}

template <class T>
using size_constant = std::integral_constant<std::size_t, sizeof(T)>;

/// Rows that are contiguous in `to`, from rows that are contiguous or, if `Fill`, one element.
template <class T, bool Fill>
void copy_rows(block to, block from, index_t rows, index_t columns) {
  const hn::ScalableTag<T> d;
  const index_t lanes = lanes_of(d);
  if (HWY_MEM_OPS_MIGHT_FAULT && columns < lanes) {
    return copy_elements(to, from, rows, columns, size_constant<T>{});
  }
  // The hardware cannot foresee short rows that each lie on a page of their own.
  constexpr index_t rows_ahead = 12;
  const index_t row_bytes = columns * index_t{sizeof(T)};
  const bool is_scattered =
      !Fill && is_on(mechanism::copy_prefetch) && from.row_stride >= 2048 && row_bytes <= 1024;
  row_fetcher ahead(from.at(rows_ahead, 0).data, from.row_stride, row_bytes);
  for (index_t row = 0; row < rows; ++row) {
    if (is_scattered && row + rows_ahead < rows) ahead.fetch(row_bytes);
    T* target = typed<T>(to.at(row, 0));
    const T* source = typed<T>(from.at(row, 0));
    T first;
    std::memcpy(&first, source, sizeof first);
    const auto repeated = hn::Set(d, first);
    if (columns < lanes) {
      store_first(Fill ? repeated : load_first(d, source, columns, repeated), d, target, columns);
      continue;
    }
    const index_t last = columns - lanes;
    for (index_t column = 0; column < last; column += lanes) {
      hn::StoreU(Fill ? repeated : hn::LoadU(d, source + column), d, target + column);
    }
    hn::StoreU(Fill ? repeated : hn::LoadU(d, source + last), d, target + last);
  }
}

#if HWY_TARGET != HWY_SCALAR

/// Entry `[width][lane]` is `lane / width`.
template <class T, std::size_t Lanes>
inline constexpr auto row_of_lane = [] {
  std::array<std::array<T, Lanes>, Lanes / 2 + 1> table{};
  for (std::size_t width = 1; width < table.size(); ++width) {
    for (std::size_t lane = 0; lane < Lanes; ++lane)
      table[width][lane] = static_cast<T>(lane / width);
  }
  return table;
}();

/// Repeats each of `rows` contiguous elements across a row of at most half a vector, with the rows
/// end to end.
template <class D, class T>
HWY_INLINE void spread(D d, T* to, const T* from, index_t rows, index_t columns) {
  const index_t lanes = lanes_of(d);
  const auto& row_of = row_of_lane<T, hn::MaxLanes(D{})>[static_cast<std::size_t>(columns)];
  const auto step = static_cast<index_t>(row_of[static_cast<std::size_t>(lanes - columns)]) + 1;
  const auto last_lane = hn::Set(d, static_cast<T>(lanes - 1));
  for (index_t row = 0; row < rows;) {
    const auto elements = load_up_to(d, from + row, rows - row);
    auto sources = hn::LoadU(d, row_of.data());
    for (const index_t end = std::min(row + lanes - step + 1, rows); row < end; row += step) {
      const auto indices = hn::IndicesFromVec(d, hn::And(sources, last_lane));
      store_up_to(hn::TableLookupLanes(elements, indices), d, to + row * columns,
                  (rows - row) * columns);
      sources = hn::Add(sources, hn::Set(d, static_cast<T>(step)));
    }
  }
}

/// A vector made of 128-bit pieces that lie `stride` bytes apart.
template <class D>
HWY_INLINE hn::Vec<D> load_pieces(D d, const std::byte* from, index_t stride) {
  using T = hn::TFromD<D>;
  constexpr auto pieces = static_cast<index_t>(hn::MaxLanes(D{}) * sizeof(T) / 16);
  if constexpr (pieces == 1) {
    return hn::LoadU(d, reinterpret_cast<const T*>(from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_pieces(half, from + pieces / 2 * stride, stride),
                       load_pieces(half, from, stride));
  }
}

/// Transposes one vector's width of columns by 128 bits of rows. Shuffles within 128 bits are the
/// cheap ones everywhere, so the loads do the rest of the moving.
template <class D>
HWY_INLINE void transpose_strip(D d, const block& to, const block& from) {
  using T = hn::TFromD<D>;
  constexpr index_t side = 16 / sizeof(T);
  const index_t stride = side * from.column_stride;
  const auto a = load_pieces(d, from.at(0, 0).data, stride);
  const auto b = load_pieces(d, from.at(0, 1).data, stride);
  if constexpr (side == 2) {
    hn::StoreU(hn::InterleaveLower(d, a, b), d, typed<T>(to.at(0, 0)));
    hn::StoreU(hn::InterleaveUpper(d, a, b), d, typed<T>(to.at(1, 0)));
  } else {
    const auto c = load_pieces(d, from.at(0, 2).data, stride);
    const auto e = load_pieces(d, from.at(0, 3).data, stride);
    const auto ac_low = hn::InterleaveLower(d, a, c);
    const auto be_low = hn::InterleaveLower(d, b, e);
    const auto ac_high = hn::InterleaveUpper(d, a, c);
    const auto be_high = hn::InterleaveUpper(d, b, e);
    hn::StoreU(hn::InterleaveLower(d, ac_low, be_low), d, typed<T>(to.at(0, 0)));
    hn::StoreU(hn::InterleaveUpper(d, ac_low, be_low), d, typed<T>(to.at(1, 0)));
    hn::StoreU(hn::InterleaveLower(d, ac_high, be_high), d, typed<T>(to.at(2, 0)));
    hn::StoreU(hn::InterleaveUpper(d, ac_high, be_high), d, typed<T>(to.at(3, 0)));
  }
}

/// Contiguous rows from contiguous columns. Strips at the edges overlap their neighbours.
template <class T, std::size_t Bytes = (HWY_HAVE_SCALABLE ? 16 : 32)>
void transpose(block to, block from, index_t rows, index_t columns) {
  // A band of this many rows keeps both sides' cache lines in L1 until they are used up.
  constexpr index_t band = 64;
  constexpr index_t side = 16 / sizeof(T);
  const hn::CappedTag<T, Bytes / sizeof(T)> d;
  const index_t width = lanes_of(d);
  if (rows < side || columns < width) {
    return copy_elements(to, from, rows, columns, size_constant<T>{});
  }
  for (index_t top = 0; top < rows; top += band) {
    for (index_t left = 0; left < columns; left += width) {
      const index_t column = std::min(left, columns - width);
      for (index_t next = top; next < std::min(top + band, rows); next += side) {
        const index_t row = std::min(next, rows - side);
        transpose_strip(d, to.at(row, column), from.at(row, column));
      }
    }
  }
}

#endif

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
    if (from.column_stride == size) return copy_rows<T, false>(to, from, rows, columns);
    if (from.column_stride == 0) return fill_rows<T>(to, from, rows, columns);
#if HWY_TARGET != HWY_SCALAR
    if constexpr (size >= 4) {
      if (from.row_stride == size) return transpose<T>(to, from, rows, columns);
    }
#endif
  }
  copy_elements(to, from, rows, columns, size_constant<T>{});
}

inline void copy_block(const block& to, const block& from, index_t rows, index_t columns,
                       index_t element_bytes) {
  switch (element_bytes) {
    case 1: return copy_block_of<std::uint8_t>(to, from, rows, columns);
    case 2: return copy_block_of<std::uint16_t>(to, from, rows, columns);
    case 4: return copy_block_of<std::uint32_t>(to, from, rows, columns);
    case 8: return copy_block_of<std::uint64_t>(to, from, rows, columns);
    default: return copy_elements(to, from, rows, columns, static_cast<std::size_t>(element_bytes));
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
