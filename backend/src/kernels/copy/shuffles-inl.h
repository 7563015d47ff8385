// Copies of 4- or 8-byte elements that change places within vectors.
#if defined(WEFT_KERNELS_SHUFFLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_SHUFFLES_INL_H
#undef WEFT_KERNELS_SHUFFLES_INL_H
#else
#define WEFT_KERNELS_SHUFFLES_INL_H
#endif

#include "kernels/copy/squares-inl.h"

#include <array>

#if HWY_TARGET != HWY_SCALAR
HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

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
  auto a = load_pieces(d, from.at(0, 0).data, stride);
  auto b = load_pieces(d, from.at(0, 1).data, stride);
  if constexpr (side == 2) {
    hn::StoreU(hn::InterleaveLower(d, a, b), d, typed<T>(to.at(0, 0)));
    hn::StoreU(hn::InterleaveUpper(d, a, b), d, typed<T>(to.at(1, 0)));
  } else {
    auto c = load_pieces(d, from.at(0, 2).data, stride);
    auto e = load_pieces(d, from.at(0, 3).data, stride);
    transpose_square(d, a, b, c, e);
    hn::StoreU(a, d, typed<T>(to.at(0, 0)));
    hn::StoreU(b, d, typed<T>(to.at(1, 0)));
    hn::StoreU(c, d, typed<T>(to.at(2, 0)));
    hn::StoreU(e, d, typed<T>(to.at(3, 0)));
  }
}

/// Contiguous rows of `Bytes` or more, from contiguous columns of 16 bytes or more. Strips at the
/// edges overlap their neighbours.
template <class T, std::size_t Bytes>
void transpose(block to, block from, index_t rows, index_t columns) {
  // A band of this many rows keeps both sides' cache lines in L1 until they are used up.
  constexpr index_t band = 64;
  constexpr index_t side = 16 / sizeof(T);
  const hn::CappedTag<T, Bytes / sizeof(T)> d;
  const index_t width = lanes_of(d);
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

/// The first of every `Step` elements; a `Step` of -1 goes backwards. The elements between are not
/// read, since another thread may be writing them.
template <index_t Step, class D>
HWY_INLINE hn::Vec<D> load_every(D d, const hn::TFromD<D>* from,
                                 [[maybe_unused]] hn::Mask<D> wanted) {
  if constexpr (Step == -1) {
    return hn::Reverse(d, hn::LoadU(d, from + 1 - lanes_of(d)));
  } else if constexpr (Step == 1) {
    return hn::MaskedLoad(wanted, d, from);
  } else {
    return hn::ConcatEven(d, load_every<Step / 2>(d, from + Step / 2 * lanes_of(d), wanted),
                          load_every<Step / 2>(d, from, wanted));
  }
}

/// Contiguous rows, of a vector or more, from every `Step`th element.
template <class T, index_t Step>
void thin_out(block to, block from, index_t rows, index_t columns) {
  const hn::ScalableTag<T> d;
  const auto wanted =
      hn::Eq(hn::And(hn::Iota(d, 0), hn::Set(d, static_cast<T>(Step - 1))), hn::Zero(d));
  const index_t last = columns - lanes_of(d);
  for (index_t row = 0; row < rows; ++row) {
    T* const target = typed<T>(to.at(row, 0));
    const T* const source = typed<T>(from.at(row, 0));
    for (index_t column = 0; column < last; column += lanes_of(d))
      hn::StoreU(load_every<Step>(d, source + column * Step, wanted), d, target + column);
    hn::StoreU(load_every<Step>(d, source + last * Step, wanted), d, target + last);
  }
}

/// Rows of two or three elements that lie end to end, from contiguous columns of a vector or more.
template <class T>
void interleave(block to, block from, index_t rows, index_t columns) {
  const hn::ScalableTag<T> d;
  for (index_t next = 0; next < rows; next += lanes_of(d)) {
    const index_t row = std::min(next, rows - lanes_of(d));
    const auto a = hn::LoadU(d, typed<T>(from.at(row, 0))),
               b = hn::LoadU(d, typed<T>(from.at(row, 1)));
    if (columns == 2) {
      hn::StoreInterleaved2(a, b, d, typed<T>(to.at(row, 0)));
    } else {
      hn::StoreInterleaved3(a, b, hn::LoadU(d, typed<T>(from.at(row, 2))), d,
                            typed<T>(to.at(row, 0)));
    }
  }
}

/// The reverse: contiguous rows of a vector or more, from such short columns.
template <class T>
void deinterleave(block to, block from, index_t rows, index_t columns) {
  const hn::ScalableTag<T> d;
  for (index_t next = 0; next < columns; next += lanes_of(d)) {
    const index_t column = std::min(next, columns - lanes_of(d));
    auto a = hn::Zero(d), b = a, c = a;
    if (rows == 2) {
      hn::LoadInterleaved2(d, typed<T>(from.at(0, column)), a, b);
    } else {
      hn::LoadInterleaved3(d, typed<T>(from.at(0, column)), a, b, c);
      hn::StoreU(c, d, typed<T>(to.at(2, column)));
    }
    hn::StoreU(a, d, typed<T>(to.at(0, column)));
    hn::StoreU(b, d, typed<T>(to.at(1, column)));
  }
}

using shuffle = void (*)(block to, block from, index_t rows, index_t columns);

/// How to write contiguous rows from rows that are not. Null if elements must go one by one.
template <class T>
shuffle shuffle_for(const block& to, const block& from, index_t rows, index_t columns) {
  constexpr index_t size = sizeof(T);
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  if (from.row_stride == size && from.column_stride != 0) {
    if (rows * size >= 16 && columns * size >= 32)
      return transpose < T, HWY_HAVE_SCALABLE ? 16 : 32 > ;
    if (rows * size >= 16 && columns * size >= 16) return transpose<T, 16>;
    if (rows >= lanes && columns <= 3 && to.row_stride == columns * size) return interleave<T>;
    if (columns >= lanes && (rows == 2 || rows == 3) && from.column_stride == rows * size)
      return deinterleave<T>;
  }
  if (columns < lanes) return nullptr;
  if (from.column_stride == -size) return thin_out<T, -1>;
#if !HWY_MEM_OPS_MIGHT_FAULT
  if (from.column_stride == 2 * size) return thin_out<T, 2>;
  if (from.column_stride == 4 * size && lanes >= 4) return thin_out<T, 4>;
#endif
  return nullptr;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
