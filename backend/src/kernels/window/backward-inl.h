// The kernels of window gradients on one target.
#if defined(WEFT_KERNELS_BACKWARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_KERNELS_BACKWARD_INL_H
#undef WEFT_KERNELS_BACKWARD_INL_H
#else
#define WEFT_KERNELS_BACKWARD_INL_H
#endif

#include "kernels/partial-inl.h"
#include "kernels/window/backward.hpp"

#include <weft/backend/simd/exp_log-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::HWY_NAMESPACE {

/// A place in each of a block's arrays.
template <class T>
struct stencil_place {
  HWY_INLINE stencil_place after(index_t steps, const stencil_loop& along) const {
    constexpr index_t size = sizeof(T);
    return {in + steps * (along.in / size), out + steps * (along.out / size),
            weights + steps * (along.weights / size)};
  }

  const T* in;
  T* out;
  const T* weights;
};

template <class T>
HWY_INLINE stencil_place<T> first_place(const stencil_block& block) {
  return {reinterpret_cast<const T*>(block.in), reinterpret_cast<T*>(block.out),
          reinterpret_cast<const T*>(block.weights)};
}

template <class T>
HWY_INLINE void for_each_tap(const stencil_block& block, stencil_place<T> at, const auto& visit) {
  const auto& [deep, down, across] = block.taps;
  for (index_t i = 0; i < deep.count; ++i) {
    for (index_t j = 0; j < down.count; ++j) {
      for (index_t k = 0; k < across.count; ++k)
        visit(at.after(i, deep).after(j, down).after(k, across));
    }
  }
}

template <class T>
void add_products(const stencil_block& given) {
  const hn::ScalableTag<T> d;
  const stencil_block block = given;
  for (index_t column = 0; column < block.columns.count; column += lanes_of(d)) {
    const stencil_place<T> at = first_place<T>(block).after(column, block.columns);
    const index_t left = block.columns.count - column;
    auto sum = hn::Zero(d);
    for_each_tap(block, at, [&](stencil_place<T> tap) HWY_ATTR {
      sum = hn::MulAdd(hn::LoadU(d, tap.in), hn::LoadU(d, tap.weights), sum);
    });
    store_up_to(hn::Add(sum, load_up_to(d, at.out, left)), d, at.out, left);
  }
}

template <class D, class T>
HWY_INLINE void add_at_winner(D d, const stencil_block& block, stencil_place<T> window) {
  auto largest = hn::Neg(positive_infinity(d));
  for_each_tap(block, window, [&](stencil_place<T> tap) HWY_ATTR {
    largest = maximum(d, largest, hn::LoadU(d, tap.in));
  });
  auto is_open = hn::FirstN(d, hn::Lanes(d));
  for_each_tap(block, window, [&](stencil_place<T> tap) HWY_ATTR {
    const auto x = hn::LoadU(d, tap.in);
    const auto wins = hn::And(is_open, hn::Or(hn::Eq(x, largest), hn::IsNaN(x)));
    const auto share = hn::IfThenElseZero(wins, hn::LoadU(d, tap.weights));
    hn::StoreU(hn::Add(hn::LoadU(d, tap.out), share), d, tap.out);
    is_open = hn::AndNot(wins, is_open);
  });
}

template <class T>
void add_at_winners(const stencil_block& given) {
  const stencil_block block = given;
  for (index_t plane = 0; plane < block.planes.count; ++plane) {
    for (index_t row = 0; row < block.rows.count; ++row) {
      const stencil_place<T> window =
          first_place<T>(block).after(plane, block.planes).after(row, block.rows);
      index_t column = 0;
      const auto in_vectors_of = [&](auto d) HWY_ATTR {
        for (; column + lanes_of(d) <= block.columns.count; column += lanes_of(d))
          add_at_winner(d, block, window.after(column, block.columns));
      };
      in_vectors_of(hn::ScalableTag<T>{});
      in_vectors_of(hn::CappedTag<T, 16 / sizeof(T)>{});
      in_vectors_of(hn::CappedTag<T, 1>{});
    }
  }
}

template <class T>
backward_kernels make_backward_kernels() {
  return {add_products<T>, add_at_winners<T>};
}

}  // namespace weft::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
