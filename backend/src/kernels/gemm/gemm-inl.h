// The kernels of the matrix product, on one target.
#if defined(WEFT_KERNELS_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_GEMM_INL_H
#undef WEFT_KERNELS_GEMM_INL_H
#else
#define WEFT_KERNELS_GEMM_INL_H
#endif

#include "kernels/gemm/tile-inl.h"
#include "kernels/row_fetcher.hpp"
#include "support/mechanisms.hpp"

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// With the depth unrolled, each load follows one row of b, as the hardware's prefetcher expects.
template <class T, std::size_t... K>
HWY_INLINE void extend_column(const gemm_block<T>& block, index_t column, accumulator<T, K>... b) {
  const hn::ScalableTag<T> d;
  for (index_t row = 0; row < block.rows; ++row) {
    const T* a = block.a + row * block.a_stride;
    T* c = block.c + row * block.c_stride + column;
    auto sum = block.carry ? hn::LoadU(d, c) : hn::Zero(d);
    ((sum = hn::MulAdd(hn::Set(d, a[index_t{K} * block.a_depth_stride]), b, sum)), ...);
    hn::StoreU(sum, d, c);
  }
}

template <class T, class B, std::size_t... K>
HWY_INLINE void extend(const gemm_block<T> block, std::index_sequence<K...>) {
  const hn::ScalableTag<T> d;
  constexpr index_t size = sizeof(B), depth = sizeof...(K);
  const B* const b = static_cast<const B*>(block.b);
  row_fetcher next_band(b + depth * block.b_stride, block.b_stride * size, block.columns * size);
  const index_t share = is_on(mechanism::stream_prefetch) ? depth * lanes_of(d) * size : 0;
  for (index_t column = 0; column < block.columns; column += lanes_of(d)) {
    next_band.fetch(share);
    extend_column<T, K...>(block, column, load(d, b + index_t{K} * block.b_stride + column)...);
  }
}

template <class T, class B>
void extend(const gemm_block<T>& block) {
  if (block.depth == 1) return extend<T, B>(block, std::make_index_sequence<1>{});
  extend<T, B>(block, std::make_index_sequence<std::size_t{band_depth}>{});
}

/// Accumulator `I` holds the products of row `I / Columns` and column `I % Columns`.
template <class T, class B, index_t Columns, std::size_t... I>
HWY_INLINE void dot_tile(const gemm_block<T>& block, index_t row, index_t column,
                         accumulator<T, I>... sums) {
  const hn::ScalableTag<T> d;
  const T* const a[] = {block.a + (row + index_t{I} / Columns) * block.a_stride...};
  const B* const b[] = {static_cast<const B*>(block.b) +
                        (column + index_t{I} % Columns) * block.b_stride...};
  index_t k = 0;
  for (; k + lanes_of(d) <= block.depth; k += lanes_of(d)) {
    ((sums = hn::MulAdd(hn::LoadU(d, a[I / Columns * Columns] + k), load(d, b[I % Columns] + k),
                        sums)),
     ...);
  }
  if (const index_t left = block.depth - k; left > 0) {
    ((sums = hn::MulAdd(load_first(d, a[I] + k, left), load_some(d, b[I] + k, left), sums)), ...);
  }
  const T totals[] = {hn::GetLane(hn::SumOfLanes(d, sums))...};
  for (index_t i = 0; i < index_t{sizeof...(I)}; ++i) {
    T& result = block.c[(row + i / Columns) * block.c_stride + column + i % Columns];
    result = totals[i] * block.alpha + (block.add ? result : T{0});
  }
}

template <class T, class B, index_t Columns, std::size_t... I>
void dot_tile(const gemm_block<T>& block, index_t row, index_t column, std::index_sequence<I...>) {
  dot_tile<T, B, Columns, I...>(block, row, column,
                                (static_cast<void>(I), hn::Zero(hn::ScalableTag<T>{}))...);
}

template <class T, class B, index_t Columns>
void dot_columns(const gemm_block<T>& block, index_t column) {
  index_t row = 0;
  for (; row + 4 <= block.rows; row += 4) {
    dot_tile<T, B, Columns>(block, row, column, std::make_index_sequence<4 * Columns>{});
  }
  for (; row < block.rows; ++row) {
    dot_tile<T, B, Columns>(block, row, column, std::make_index_sequence<Columns>{});
  }
}

template <class T, class B>
void dot(const gemm_block<T>& block) {
  constexpr auto width = static_cast<index_t>(tile_vectors);
  index_t column = 0;
  for (; column + width <= block.columns; column += width) dot_columns<T, B, width>(block, column);
  for (; column < block.columns; ++column) dot_columns<T, B, 1>(block, column);
}

template <class T>
void multiply_across(const gemm_block<T>& given, index_t count) {
  const gemm_block<T> block = given;
  const hn::ScalableTag<T> d;
  for (index_t row = 0; row < block.rows; ++row) {
    for (index_t column = 0; column < block.columns; ++column) {
      for (index_t i = 0; i < count; i += lanes_of(d)) {
        const T* a = block.a + row * block.a_stride * count + i;
        const T* b = static_cast<const T*>(block.b) + column * count + i;
        auto sum = hn::Zero(d);
        for (index_t k = 0; k < block.depth; ++k, a += count, b += block.b_stride * count)
          sum = hn::MulAdd(load_up_to(d, a, count - i), load_up_to(d, b, count - i), sum);
        store_up_to(hn::Mul(sum, hn::Set(d, block.alpha)), d,
                    block.c + (row * block.c_stride + column) * count + i, count - i);
      }
    }
  }
}

template <class T, class B>
gemm_kernels<T> kernels_reading() {
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  return {&multiply<T>,        &dot<T, T>, &dot<T, B>,         &extend<T, B>,
          &multiply_across<T>, lanes,      index_t{tile_rows}, lanes * index_t{tile_vectors}};
}

template <class T>
gemm_kernels<T> make_gemm_kernels([[maybe_unused]] dtype b_type) {
  if constexpr (std::same_as<T, float>) {
    if (b_type == dtype::float16) return kernels_reading<T, float16>();
    if (b_type == dtype::bfloat16) return kernels_reading<T, bfloat16>();
  }
  return kernels_reading<T, T>();
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
