// Many products of tiny matrices. They are transposed so that each takes one lane of a vector.
#pragma once

#include "kernels/caller.hpp"
#include "kernels/gemm/gemm.hpp"

namespace weft::detail {

/// Matrices that lie `stride` bytes apart.
struct matrix_run {
  block first;
  index_t stride;
};

template <class T>
struct small_products {
  static constexpr index_t workspace_bytes = 24 << 10;

  index_t elements() const { return rows * depth + depth * columns + rows * columns; }

  /// Whether a vector's worth of matrices fits the workspace. Larger ones pay for a call each.
  bool fit() const { return elements() * kernels.lanes * index_t{sizeof(T)} <= workspace_bytes; }

  /// The bits are those of `gemm_kernels::multiply`.
  void operator()(const caller& call, index_t count, matrix_run a, matrix_run b, matrix_run c,
                  std::byte* workspace) const {
    constexpr index_t size = sizeof(T), most_vectors = 8;
    const index_t vectors =
        std::min(workspace_bytes / size / elements() / kernels.lanes, +most_vectors);
    for (index_t done = 0, step = 0; done < count; done += step) {
      step = std::min(vectors * kernels.lanes, count - done);
      T* next = reinterpret_cast<T*>(workspace);
      const auto move = [&](const matrix_run& x, index_t height, index_t width, bool outwards) {
        const dims box(std::array{height, width, step});
        const dims strides(std::array{x.first.row_stride, x.first.column_stride, x.stride});
        auto* const held = reinterpret_cast<std::byte*>(next);
        std::byte* const own = x.first.data + done * x.stride;
        outwards ? call.copy_box(box, own, strides, held, dense_strides(box, size), size)
                 : call.copy_box(box, held, dense_strides(box, size), own, strides, size);
        return std::exchange(next, next + volume(box));
      };
      const T* const left = move(a, rows, depth, false);
      const T* const right = move(b, depth, columns, false);
      const gemm_block<T> all{rows,  columns, depth, left, depth,   1,
                              right, columns, 0,     next, columns, alpha};
      call([=, kernel = kernels.multiply_across] { kernel(all, step); });
      move(c, rows, columns, true);
    }
  }

  const gemm_kernels<T>& kernels;
  index_t rows;
  index_t columns;
  index_t depth;
  T alpha;
};

}  // namespace weft::detail
