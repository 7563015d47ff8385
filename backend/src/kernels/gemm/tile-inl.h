// The register tile of the matrix product, on one target.
// Accumulators are parameter packs, since scalable vectors cannot be held in arrays.
#if defined(WEFT_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_TILE_INL_H
#undef WEFT_KERNELS_TILE_INL_H
#else
#define WEFT_KERNELS_TILE_INL_H
#endif

#include "kernels/gemm/gemm.hpp"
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
static_assert(tile_rows <= most_tile_rows);

/// A tile of one or two rows waits for b, so the last two tiles share their rows evenly.
inline index_t next_tile_rows(index_t left) {
  constexpr auto full = static_cast<index_t>(tile_rows);
  return left > full && left < full + 3 ? left / 2 : std::min(left, full);
}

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

/// Writes `count` sums, or a whole vector of them.
template <class D, class T>
HWY_INLINE void write_sums(D d, const gemm_block<T>& block, hn::Vec<D> sum, T* to, index_t count) {
  const auto alpha = hn::Set(d, block.alpha);
  store_up_to(block.add ? hn::MulAdd(sum, alpha, load_up_to(d, to, count)) : hn::Mul(sum, alpha), d,
              to, count);
}

/// The usual `Step` of a tile.
struct multiply_add_step {
  template <class V>
  static HWY_INLINE V apply(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};

/// Accumulator `I` of a tile holds vector `I % Vectors` of row `I / Vectors`.
template <class T, class Step, index_t Vectors, std::size_t... I>
struct register_tile {
  using D = hn::ScalableTag<T>;

  template <std::size_t Index>
  static HWY_INLINE index_t offset(index_t stride) {
    return index_t{Index} / Vectors * stride + index_t{Index} % Vectors * lanes_of(D{});
  }

  static HWY_INLINE void multiply(const gemm_block<T>& block, const T* a, const T* b, T* c,
                                  index_t columns, index_t first_depth, prefetch_run ahead,
                                  accumulator<T, I>... sums) {
    const D d;
    const index_t a_stride = block.a_stride;
    const index_t b_stride = block.b_stride;
    const index_t a_depth_stride = block.a_depth_stride;

    const index_t runs = block.outer.count * block.inner.count;
    const index_t common = runs == 0 ? 0 : std::clamp<index_t>(first_depth, 0, block.depth);
    const T *const first_a = a, *const first_b = b;
    // As a nest of loops, a single run would pay for setting up the others.
    for (index_t run = 1, i = 0, j = 0;; ++run) {
      for (index_t left = common; left > 0; --left) {
        ((sums = Step::apply(hn::Set(d, a[index_t{I} / Vectors * a_stride]),
                             hn::LoadU(d, b + offset<I>(0)), sums)),
         ...);
        a += a_depth_stride;
        b += b_stride;
        ahead.fetch();  // One for each step spreads the traffic evenly, and costs no cycle.
      }
      if (HWY_LIKELY(run >= runs)) break;
      if (++j == block.inner.count) ++i, j = 0;
      a = first_a + (i * block.outer.a_step + j * block.inner.a_step);
      b = first_b + (i * block.outer.b_step + j * block.inner.b_step);
    }

    const index_t end = std::min(first_depth + index_t{sizeof...(I)} / Vectors - 1, block.depth);
    for (index_t k = common; HWY_UNLIKELY(k < end); ++k, a += a_depth_stride, b += b_stride) {
      ((k < first_depth + index_t{I} / Vectors
            ? void(sums = Step::apply(hn::Set(d, a[index_t{I} / Vectors * a_stride]),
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
      (write_sums(d, local, sums, c + offset<I>(c_stride),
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

template <class T, class Step, index_t Vectors, std::size_t... I>
constexpr auto tile_function(std::index_sequence<I...>) {
  return &register_tile<T, Step, Vectors, I...>::run;
}

/// Entry `(rows - 1) * tile_vectors + vectors - 1` is the function for that tile.
template <class T, class Step, std::size_t... Entry>
constexpr auto tile_functions(std::index_sequence<Entry...>) {
  return std::array{tile_function<T, Step, Entry % tile_vectors + 1>(
      std::make_index_sequence<(Entry / tile_vectors + 1) * (Entry % tile_vectors + 1)>{})...};
}

/// Rows are outside, so that a few rows of a stay in L1 while the panels of b stream from L2.
template <class T, class Step = multiply_add_step>
void multiply(const gemm_block<T>& block) {
  static constexpr auto tiles =
      tile_functions<T, Step>(std::make_index_sequence<tile_rows * tile_vectors>{});
  const T* const b = static_cast<const T*>(block.b);
  const index_t lanes = lanes_of(hn::ScalableTag<T>{});
  const index_t panel = lanes * index_t{tile_vectors};
  const index_t panels = block.columns / panel;
  const index_t rest = block.columns - panels * panel;
  for (index_t row = 0, rows = 0; row < block.rows; row += rows) {
    rows = next_tile_rows(block.rows - row);
    const auto* by_vectors = &tiles[static_cast<std::size_t>(rows - 1) * tile_vectors];
    if (panels > 0) by_vectors[tile_vectors - 1](block, row, 0, panels * panel, b);
    if (rest > 0) {
      by_vectors[(rest - 1) / lanes](block, row, panels * panel, block.columns,
                                     b + panels * block.b_panel_stride);
    }
  }
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
