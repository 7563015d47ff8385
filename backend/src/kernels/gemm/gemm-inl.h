// The matrix product on one target.
// Accumulators are parameter packs, since scalable vectors cannot be held in arrays.
#if defined(WEFT_KERNELS_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_GEMM_INL_H
#undef WEFT_KERNELS_GEMM_INL_H
#else
#define WEFT_KERNELS_GEMM_INL_H
#endif

#include "kernels/gemm/gemm.hpp"
#include "kernels/partial-inl.h"
#include "kernels/row_fetcher.hpp"
#include "support/mechanisms.hpp"

#include <algorithm>
#include <array>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

// A register tile is 6 rows by as many vectors as leave room for one row of b and a broadcast:
// 24 of 32 registers, or 12 of 16. Either hides the latency of two multiply-add pipes.
inline constexpr std::size_t tile_rows = 6;
inline constexpr std::size_t tile_vectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;

template <class T, std::size_t>
using accumulator = hn::Vec<hn::ScalableTag<T>>;

template <class T>
void prefetch_rows(const T* first, index_t stride, index_t rows, index_t columns) {
  for (index_t row = 0; row < rows; ++row) {
    for (index_t column = 0; column < columns; column += 64 / index_t{sizeof(T)}) {
      __builtin_prefetch(first + row * stride + column, 0, 2);
    }
  }
  asm volatile("");  // Or g++ takes a function that only prefetches for one that does nothing.
}

/// Asks for a tile's part of c, and for its share of the next rows of a.
template <class T>
HWY_NOINLINE void prefetch_around(const gemm_block<T>& block, index_t row, index_t rows,
                                  index_t column, index_t columns) {
  prefetch_rows(block.c + row * block.c_stride + column, block.c_stride, rows, columns);
  const index_t next = row + rows;
  if (block.a_depth_stride != 1 || next == block.rows) return;
  prefetch_rows(block.a + next * block.a_stride + column * block.depth / block.columns,
                block.a_stride, std::min(rows, block.rows - next),
                columns * block.depth / block.columns);
}

/// Accumulator `I` of a tile holds vector `I % Vectors` of row `I / Vectors`.
template <class T, index_t Vectors, std::size_t... I>
struct register_tile {
  using D = hn::ScalableTag<T>;

  template <std::size_t Index>
  static HWY_INLINE index_t offset(index_t stride) {
    return index_t{Index} / Vectors * stride + index_t{Index} % Vectors * lanes_of(D{});
  }

  static HWY_INLINE void write(const gemm_block<T>& block, hn::Vec<D> sum, T* to, index_t count) {
    const D d;
    const auto alpha = hn::Set(d, block.alpha);
    store_up_to(block.add ? hn::MulAdd(sum, alpha, load_up_to(d, to, count)) : hn::Mul(sum, alpha),
                d, to, count);
  }

  static HWY_INLINE void multiply(const gemm_block<T>& block, const T* a, const T* b, T* c,
                                  index_t columns, index_t first_depth, prefetch_run ahead,
                                  accumulator<T, I>... sums) {
    const D d;
    const index_t a_stride = block.a_stride;
    const index_t b_stride = block.b_stride;
    const index_t a_depth_stride = block.a_depth_stride;

    const index_t common = std::clamp<index_t>(first_depth, 0, block.depth);
    const T *const first_a = a, *const first_b = b;
    for (index_t i = 0; i < block.outer.count; ++i) {
      for (index_t j = 0; j < block.inner.count; ++j) {
        a = first_a + (i * block.outer.a_step + j * block.inner.a_step);
        b = first_b + (i * block.outer.b_step + j * block.inner.b_step);
        for (index_t left = common; left > 0; --left) {
          ((sums = hn::MulAdd(hn::Set(d, a[index_t{I} / Vectors * a_stride]),
                              hn::LoadU(d, b + offset<I>(0)), sums)),
           ...);
          a += a_depth_stride;
          b += b_stride;
          ahead.fetch();  // One for each step spreads the traffic evenly, and costs no cycle.
        }
      }
    }

    const index_t end = std::min(first_depth + index_t{sizeof...(I)} / Vectors - 1, block.depth);
    for (index_t k = common; HWY_UNLIKELY(k < end); ++k, a += a_depth_stride, b += b_stride) {
      ((k < first_depth + index_t{I} / Vectors
            ? void(sums = hn::MulAdd(hn::Set(d, a[index_t{I} / Vectors * a_stride]),
                                     hn::LoadU(d, b + offset<I>(0)), sums))
            : void()),
       ...);
    }
    const index_t c_stride = block.c_stride;
    const index_t last_count = columns - (Vectors - 1) * lanes_of(d);
    if (!block.add && last_count == lanes_of(d)) {
      if (block.alpha != 1) ((sums = hn::Mul(sums, hn::Set(d, block.alpha))), ...);
      // Hides `c`, or g++ works out every address before the loop and keeps them on the stack.
      asm("" : "+r"(c));
      (hn::StoreU(sums, d, c + offset<I>(c_stride)), ...);
    } else {
      const gemm_block<T> local = block;
      (write(local, sums, c + offset<I>(c_stride),
             index_t{I} % Vectors == Vectors - 1 ? last_count : lanes_of(d)),
       ...);
    }
  }

  /// One tile for each panel from `column` to `end`.
  static void run(const gemm_block<T>& block, index_t row, index_t column, index_t end,
                  const T* b) {
    constexpr index_t rows = index_t{sizeof...(I)} / Vectors;
    const D d;
    const index_t columns = std::min(Vectors * lanes_of(d), end - column);
    const T* a = block.a + row * block.a_stride;
    for (; column < end; column += columns, b += block.b_panel_stride) {
      if (block.cold) prefetch_around(block, row, rows, column, columns);
      const index_t steps = block.depth * block.outer.count * block.inner.count;
      const prefetch_run ahead = plan_prefetches(block.ahead, rows * columns * steps, steps);
      const T* carry = block.carry ? block.carry + row * block.carry_stride + column : nullptr;
      multiply(block, a, b, block.c + row * block.c_stride + column, columns,
               block.first_depth + row, ahead,
               (carry ? hn::LoadU(d, carry + offset<I>(block.carry_stride)) : hn::Zero(d))...);
    }
  }
};

template <class T, index_t Vectors, std::size_t... I>
constexpr auto tile_function(std::index_sequence<I...>) {
  return &register_tile<T, Vectors, I...>::run;
}

/// Entry `(rows - 1) * tile_vectors + vectors - 1` is the function for that tile.
template <class T, std::size_t... Entry>
constexpr auto tile_functions(std::index_sequence<Entry...>) {
  return std::array{tile_function<T, Entry % tile_vectors + 1>(
      std::make_index_sequence<(Entry / tile_vectors + 1) * (Entry % tile_vectors + 1)>{})...};
}

/// Rows are outside, so that a few rows of a stay in L1 while the panels of b stream from L2.
template <class T>
void multiply(const gemm_block<T>& block) {
  static constexpr auto tiles =
      tile_functions<T>(std::make_index_sequence<tile_rows * tile_vectors>{});
  constexpr auto full = static_cast<index_t>(tile_rows);
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  const index_t panel = lanes * index_t{tile_vectors};
  const index_t panels = block.columns / panel;
  const index_t rest = block.columns - panels * panel;
  for (index_t row = 0, rows = 0; row < block.rows; row += rows) {
    const index_t left = block.rows - row;
    // A tile of one or two rows waits for b, so the last two tiles share their rows evenly.
    rows = left > full && left < full + 3 ? left / 2 : std::min(left, full);
    const auto* by_vectors = &tiles[static_cast<std::size_t>(rows - 1) * tile_vectors];
    if (panels > 0) by_vectors[tile_vectors - 1](block, row, 0, panels * panel, block.b);
    if (rest > 0) {
      by_vectors[(rest - 1) / lanes](block, row, panels * panel, block.columns,
                                     block.b + panels * block.b_panel_stride);
    }
  }
}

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

template <class T, std::size_t... K>
HWY_INLINE void extend(const gemm_block<T> block, std::index_sequence<K...>) {
  const hn::ScalableTag<T> d;
  constexpr index_t size = sizeof(T);
  row_fetcher next_band(block.b + band_depth * block.b_stride, block.b_stride * size,
                        block.columns * size);
  const index_t share = is_on(mechanism::stream_prefetch) ? band_depth * lanes_of(d) * size : 0;
  for (index_t column = 0; column < block.columns; column += lanes_of(d)) {
    next_band.fetch(share);
    extend_column<T, K...>(block, column,
                           hn::LoadU(d, block.b + index_t{K} * block.b_stride + column)...);
  }
}

template <class T>
void extend(const gemm_block<T>& block) {
  extend(block, std::make_index_sequence<std::size_t{band_depth}>{});
}

/// Accumulator `I` holds the products of row `I / Columns` and column `I % Columns`.
template <class T, index_t Columns, std::size_t... I>
HWY_INLINE void dot_tile(const gemm_block<T>& block, index_t row, index_t column,
                         accumulator<T, I>... sums) {
  const hn::ScalableTag<T> d;
  const T* const a[] = {block.a + (row + index_t{I} / Columns) * block.a_stride...};
  const T* const b[] = {block.b + (column + index_t{I} % Columns) * block.b_stride...};
  index_t k = 0;
  for (; k + lanes_of(d) <= block.depth; k += lanes_of(d)) {
    ((sums = hn::MulAdd(hn::LoadU(d, a[I / Columns * Columns] + k),
                        hn::LoadU(d, b[I % Columns] + k), sums)),
     ...);
  }
  if (const index_t left = block.depth - k; left > 0) {
    ((sums = hn::MulAdd(load_first(d, a[I] + k, left, hn::Zero(d)),
                        load_first(d, b[I] + k, left, hn::Zero(d)), sums)),
     ...);
  }
  const T totals[] = {hn::GetLane(hn::SumOfLanes(d, sums))...};
  for (index_t i = 0; i < index_t{sizeof...(I)}; ++i) {
    T& result = block.c[(row + i / Columns) * block.c_stride + column + i % Columns];
    result = totals[i] * block.alpha + (block.add ? result : T{0});
  }
}

template <class T, index_t Columns, std::size_t... I>
void dot_tile(const gemm_block<T>& block, index_t row, index_t column, std::index_sequence<I...>) {
  dot_tile<T, Columns, I...>(block, row, column,
                             (static_cast<void>(I), hn::Zero(hn::ScalableTag<T>{}))...);
}

template <class T, index_t Columns>
void dot_columns(const gemm_block<T>& block, index_t column) {
  index_t row = 0;
  for (; row + 4 <= block.rows; row += 4) {
    dot_tile<T, Columns>(block, row, column, std::make_index_sequence<4 * Columns>{});
  }
  for (; row < block.rows; ++row) {
    dot_tile<T, Columns>(block, row, column, std::make_index_sequence<Columns>{});
  }
}

template <class T>
void dot(const gemm_block<T>& block) {
  constexpr auto width = static_cast<index_t>(tile_vectors);
  index_t column = 0;
  for (; column + width <= block.columns; column += width) dot_columns<T, width>(block, column);
  for (; column < block.columns; ++column) dot_columns<T, 1>(block, column);
}

template <class T>
void multiply_across(const gemm_block<T>& given, index_t count) {
  const gemm_block<T> block = given;
  const hn::ScalableTag<T> d;
  for (index_t row = 0; row < block.rows; ++row) {
    for (index_t column = 0; column < block.columns; ++column) {
      for (index_t i = 0; i < count; i += lanes_of(d)) {
        const T* a = block.a + row * block.a_stride * count + i;
        const T* b = block.b + column * count + i;
        auto sum = hn::Zero(d);
        for (index_t k = 0; k < block.depth; ++k, a += count, b += block.b_stride * count)
          sum = hn::MulAdd(load_up_to(d, a, count - i), load_up_to(d, b, count - i), sum);
        store_up_to(hn::Mul(sum, hn::Set(d, block.alpha)), d,
                    block.c + (row * block.c_stride + column) * count + i, count - i);
      }
    }
  }
}

template <class T>
gemm_kernels<T> make_gemm_kernels() {
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  return {&multiply<T>,
          &dot<T>,
          &extend<T>,
          &multiply_across<T>,
          lanes,
          index_t{tile_rows},
          lanes * index_t{tile_vectors}};
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
