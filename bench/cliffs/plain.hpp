// The loops that a user would write, with extents and strides known only at run time.
#pragma once

#include <array>
#include <cstdint>

namespace cliffs {

using index_t = std::int64_t;
using triple = std::array<index_t, 3>;

/// Floats on three axes. Strides count elements, and are zero where an axis is broadcast.
struct grid {
  float* data;
  triple shape;
  triple strides;
};

namespace plain {

// Any shape and strides. An axis that is pooled has a stride of zero in `out`.
void copy(grid out, grid x);
void multiply_add(grid out, grid x, grid y);
void exp(grid out, grid x);
void sum(grid out, grid x);
void sum_of_products(grid out, grid x, grid y);
void max(grid out, grid x);
void product(grid out, grid a, grid b);
void dense_layer(grid out, grid a, grid b, const float* bias);
void batch_norm(grid out, grid x, const float* scale, const float* bias);
void group_norm(grid out, grid x, index_t groups);
void gather(grid out, grid x, const std::int32_t* indices, int axis);
void concat(grid out, grid x, grid y, int axis);
void mask(grid out, grid x, const std::int32_t* lengths, int axis);
void ragged_mean(grid out, grid x, const std::int32_t* lengths, int axis);
void window_max(grid out, grid x, int axis, index_t size, index_t step);
void variance(grid out, grid x, int axis);
void centre(grid out, grid x, int axis);
void softmax(grid out, grid x, int axis);
void argmax(grid out, grid x, int axis);
void top_k(grid out, grid x, int axis);
void cumsum(grid out, grid x, int axis);
void take_along_axis(grid out, grid x, const std::int32_t* indices, int axis);
void scatter_add(grid out, grid x, const std::int32_t* indices, int axis);
void pad(grid out, grid x, int axis, index_t border);

/// Windows along the last axis.
struct sliding {
  index_t taps, stride, padding;
};

/// Dense or, if `w` has one channel and `x` more, depthwise.
void conv(grid out, grid x, grid w, sliding by);
void average_pool(grid out, grid x, sliding by);

// Row-major memory. Windows of two axes are 3 by 3, which the compiler knows.
void max_pool(grid out, grid x);
void depthwise(grid out, grid x, grid weights);
void moving_sum(float* out, const float* x, index_t count, index_t size);
void gather_rows(float* out, const float* table, const std::int32_t* indices, index_t count,
                 index_t width);
void scale_by_powers(float* out, const float* x, const float* row, index_t rows, index_t columns);
void twice_plus_one(float* out, const float* x, index_t count);
bool any(const bool* x, index_t count);
std::int64_t sum(const std::int32_t* x, index_t count);

}  // namespace plain
}  // namespace cliffs
