// The matrix product on one target.
// Accumulators are parameter packs, since scalable vectors cannot be held in arrays.
#if defined(WEFT_KERNELS_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_GEMM_INL_H
#undef WEFT_KERNELS_GEMM_INL_H
#else
#define WEFT_KERNELS_GEMM_INL_H
#endif

#include "kernels/gemm.hpp"
#include "kernels/partial-inl.h"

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
    if (count >= lanes_of(d)) {
      hn::StoreU(block.add ? hn::MulAdd(sum, alpha, hn::LoadU(d, to)) : hn::Mul(sum, alpha), d, to);
    } else {
      store_first(block.add ? hn::MulAdd(sum, alpha, load_first(d, to, count, hn::Zero(d)))
                            : hn::Mul(sum, alpha),
                  d, to, count);
    }
  }

  static HWY_INLINE void multiply(const gemm_block<T>& block, const T* a, const T* b, T* c,
                                  index_t columns, accumulator<T, I>... sums) {
    const D d;
    const index_t a_stride = block.a_stride;
    const index_t b_stride = block.b_stride;
    const index_t a_depth_stride = block.a_depth_stride;
    // One prefetch for each step of the depth spreads the traffic evenly, and costs no cycle.
    prefetch_run ahead = plan_prefetches(
        block.ahead, block.depth * columns * index_t{sizeof...(I)} / Vectors, block.depth);
    for (index_t left = block.depth; left > 0; --left) {
      ((sums = hn::MulAdd(hn::Set(d, a[index_t{I} / Vectors * a_stride]),
                          hn::LoadU(d, b + offset<I>(0)), sums)),
       ...);
      a += a_depth_stride;
      b += b_stride;
      ahead.fetch();
    }

    const index_t c_stride = block.c_stride;
    const index_t last_count = columns - (Vectors - 1) * lanes_of(d);
    if (!block.add && last_count == lanes_of(d)) {
      const auto alpha = hn::Set(d, block.alpha);
      (hn::StoreU(hn::Mul(sums, alpha), d, c + offset<I>(c_stride)), ...);
    } else {
      const gemm_block<T> local = block;
      (write(local, sums, c + offset<I>(c_stride),
             index_t{I} % Vectors == Vectors - 1 ? last_count : lanes_of(d)),
       ...);
    }
  }

  static void run(const gemm_block<T>& block, index_t row, index_t column, const T* b,
                  index_t columns) {
    const D d;
    const T* carry = block.carry ? block.carry + row * block.carry_stride + column : nullptr;
    multiply(block, block.a + row * block.a_stride, b, block.c + row * block.c_stride + column,
             columns,
             (carry ? hn::LoadU(d, carry + offset<I>(block.carry_stride)) : hn::Zero(d))...);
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
  for (index_t row = 0, rows = 0; row < block.rows; row += rows) {
    const index_t left = block.rows - row;
    // A tile of one or two rows waits for b, so the last two tiles share their rows evenly.
    rows = left > full && left < full + 3 ? left / 2 : std::min(left, full);
    const T* b = block.b;
    for (index_t column = 0; column < block.columns; column += panel, b += block.b_panel_stride) {
      const index_t columns = std::min(panel, block.columns - column);
      const index_t entry = (rows - 1) * index_t{tile_vectors} + (columns - 1) / lanes;
      tiles[static_cast<std::size_t>(entry)](block, row, column, b, columns);
    }
  }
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
gemm_kernels<T> make_gemm_kernels() {
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  return {&multiply<T>, &dot<T>, lanes, index_t{tile_rows}, lanes * index_t{tile_vectors}};
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
