// The stencils on one target.
#if defined(WEFT_KERNELS_STENCIL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_STENCIL_INL_H
#undef WEFT_KERNELS_STENCIL_INL_H
#else
#define WEFT_KERNELS_STENCIL_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/window/stencil.hpp"

#include <weft/backend/simd/exp_log-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// Vectors of `D` along the columns, whose inputs are `Step` elements apart. With `OwnWeights`,
/// each column has its own.
template <window_rule Rule, class D, int Step, bool OwnWeights = false>
struct stencil {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  template <index_t>
  using vector = V;

  /// Each tap prefetches once for so many rows. Pooling usually strides, and so reads more.
  static constexpr index_t rows_per_fetch =
      Rule != window_rule::weighted_sum && sizeof(T) * hn::MaxLanes(D{}) >= 64 ? 2 : 4;

  static HWY_INLINE V read(const std::byte* from) {
    return load_mingled<Step>(D{}, reinterpret_cast<const T*>(from));
  }

  static HWY_INLINE void write(V x, std::byte* to, [[maybe_unused]] double divisor) {
    const D d;
    x = unmingled<Step>(d, x);
    if constexpr (Rule == window_rule::mean) x = hn::Div(x, splat(d, divisor));
    hn::StoreU(x, d, reinterpret_cast<T*>(to));
  }

  static HWY_INLINE V combine(V total, V x, [[maybe_unused]] V weight) {
    if constexpr (Rule == window_rule::weighted_sum) {
      return hn::MulAdd(x, weight, total);
    } else if constexpr (Rule == window_rule::mean) {
      return hn::Add(total, x);
    } else if constexpr (min_max_keep_nan) {
      return hn::IfThenElse(hn::IsNaN(x), x, hn::Max(x, total));
    } else {
      return maximum(D{}, total, x);
    }
  }

  /// One vector of each of several rows.
  template <index_t... Row>
  static HWY_INLINE void take(const stencil_block& block, const std::byte* in, std::byte* out,
                              const std::byte* weights, prefetch_run& ahead,
                              vector<Row>... totals) {
    const auto& [deep, down, across] = block.taps;
    for (index_t i = 0; i < deep.count; ++i) {
      for (index_t j = 0; j < down.count; ++j) {
        index_t tap = i * deep.in + j * down.in, own = i * deep.weights + j * down.weights;
        for (index_t k = across.count; k > 0; --k, tap += across.in, own += across.weights) {
          V weight = hn::Zero(D{});
          if constexpr (Rule == window_rule::weighted_sum) {
            const T* const at = reinterpret_cast<const T*>(weights + own);
            weight = OwnWeights ? hn::LoadU(D{}, at) : hn::Set(D{}, *at);
          }
          ((totals = combine(totals, read(in + tap + Row * block.rows.in), weight)), ...);
          ((Row % rows_per_fetch == 0 ? ahead.fetch() : void()), ...);
        }
      }
    }
    (write(totals, out + Row * block.rows.out, block.divisor), ...);
  }

  /// The last rows, and the last vector of a row, overlap those before them.
  template <index_t... Row>
  static HWY_NOINLINE void take_rows(const stencil_block& given) {
    constexpr index_t together = sizeof...(Row);
    const D d;
    const stencil_block block = given;
    const V start = Rule == window_rule::maximum ? hn::Neg(positive_infinity(d)) : hn::Zero(d);
    const stencil_loop &planes = block.planes, &rows = block.rows, &columns = block.columns;
    const index_t steps =
        planes.count * block.taps[0].count * block.taps[1].count * block.taps[2].count;
    const index_t fetches = steps * ceil_div(rows.count, together) *
                            ceil_div(together, rows_per_fetch) *
                            ceil_div(columns.count, lanes_of(d));
    prefetch_run ahead = plan_prefetches(block.ahead, steps * rows.count * columns.count, fetches);
    for (index_t plane = 0; plane < planes.count; ++plane) {
      for (index_t top = 0; top < rows.count; top += together) {
        const index_t row = std::min(top, rows.count - together);
        for (index_t next = 0; next < columns.count; next += lanes_of(d)) {
          const index_t column = std::min(next, columns.count - lanes_of(d));
          take<Row...>(block, block.in + plane * planes.in + row * rows.in + column * columns.in,
                       block.out + plane * planes.out + row * rows.out + column * columns.out,
                       block.weights + plane * planes.weights + column * columns.weights, ahead,
                       (void(Row), start)...);
        }
      }
    }
  }

  static void run(const stencil_block& block) {
    // More rows pay for loading a weight; without one, fewer stream from memory better.
    if constexpr (Rule == window_rule::weighted_sum) {
      if (block.rows.count >= 14) return take_rows<0, 1, 2, 3, 4, 5, 6, 7>(block);
    }
    block.rows.count >= 4 ? take_rows<0, 1, 2, 3>(block) : take_rows<0>(block);
  }
};

/// Declines unless the columns are side by side, or every other one, and fill a vector.
template <window_rule Rule, class D>
bool try_stencil(const stencil_block& block) {
  constexpr index_t size = sizeof(hn::TFromD<D>);
  const stencil_loop& columns = block.columns;
  if (columns.count < lanes_of(D{}) || columns.out != size) return false;
  if (columns.in == size && columns.weights == 0) return stencil<Rule, D, 1>::run(block), true;
  if constexpr (Rule == window_rule::weighted_sum) {
    if (columns.in == size && columns.weights == size)
      return stencil<Rule, D, 1, true>::run(block), true;
  }
#if HWY_TARGET != HWY_SCALAR
  if (columns.in == 2 * size && columns.weights == 0) return stencil<Rule, D, 2>::run(block), true;
#endif
  return false;
}

template <window_rule Rule, class T>
void run_stencil(const stencil_block& block) {
  if (!try_stencil<Rule, hn::ScalableTag<T>>(block) &&
      !try_stencil<Rule, hn::CappedTag<T, 16 / sizeof(T)>>(block))
    stencil<Rule, hn::CappedTag<T, 1>, 1>::run(block);
}

template <class T>
stencil_kernel find_stencil(window_rule rule) {
  using enum window_rule;
  return rule == weighted_sum ? run_stencil<weighted_sum, T>
         : rule == maximum    ? run_stencil<maximum, T>
                              : run_stencil<mean, T>;
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
