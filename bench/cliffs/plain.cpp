// The plain loops. This file is built with -O3 -march=native.
#include "cliffs/plain.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace cliffs::plain {
namespace {

constexpr float epsilon = 1e-5F;

float& at(const grid& x, index_t i, index_t j, index_t k) {
  return x.data[i * x.strides[0] + j * x.strides[1] + k * x.strides[2]];
}

void each_line(const grid& x, const auto& body) {
  for (index_t i = 0; i < x.shape[0]; ++i) {
    for (index_t j = 0; j < x.shape[1]; ++j) body(i, j);
  }
}

void each(const grid& x, const auto& body) {
  each_line(x, [&](index_t i, index_t j) {
    for (index_t k = 0; k < x.shape[2]; ++k) body(i, j, k);
  });
}

/// `x` with `axis` moved to the end.
grid along(grid x, int axis) {
  std::rotate(x.shape.begin() + axis, x.shape.begin() + axis + 1, x.shape.end());
  std::rotate(x.strides.begin() + axis, x.strides.begin() + axis + 1, x.strides.end());
  return x;
}

float mean_of(const grid& x, index_t i, index_t j, index_t count) {
  float total = 0;
  for (index_t k = 0; k < count; ++k) total += at(x, i, j, k);
  return count == 0 ? 0 : total / static_cast<float>(count);
}

void reduce(const grid& out, const grid& over, float start, const auto& term, const auto& combine) {
  each(out, [&](index_t i, index_t j, index_t k) { at(out, i, j, k) = start; });
  if (out.strides[2] != 0) {
    return each(over, [&](index_t i, index_t j, index_t k) {
      at(out, i, j, k) = combine(at(out, i, j, k), term(i, j, k));
    });
  }
  each_line(over, [&](index_t i, index_t j) {
    float total = start;
    for (index_t k = 0; k < over.shape[2]; ++k) total = combine(total, term(i, j, k));
    at(out, i, j, 0) = combine(at(out, i, j, 0), total);
  });
}

constexpr auto add = [](float a, float b) { return a + b; };
constexpr auto larger = [](float a, float b) { return a > b ? a : b; };

}  // namespace

void copy(grid out, grid x) {
  each(out, [&](auto... i) { at(out, i...) = at(x, i...); });
}

void multiply_add(grid out, grid x, grid y) {
  each(out, [&](auto... i) { at(out, i...) = at(x, i...) * at(y, i...) + 1; });
}

void exp(grid out, grid x) {
  each(out, [&](auto... i) { at(out, i...) = std::exp(at(x, i...)); });
}

void sum(grid out, grid x) {
  reduce(out, x, 0, [&](auto... i) { return at(x, i...); }, add);
}

void sum_of_products(grid out, grid x, grid y) {
  reduce(out, x, 0, [&](auto... i) { return at(x, i...) * at(y, i...); }, add);
}

void max(grid out, grid x) {
  reduce(out, x, -INFINITY, [&](auto... i) { return at(x, i...); }, larger);
}

void product(grid out, grid a, grid b) {
  each(out, [&](index_t i, index_t m, index_t n) {
    float total = 0;
    for (index_t k = 0; k < a.shape[2]; ++k) total += at(a, i, m, k) * at(b, i, k, n);
    at(out, i, m, n) = total;
  });
}

void dense_layer(grid out, grid a, grid b, const float* bias) {
  each(out, [&](index_t i, index_t m, index_t n) {
    float total = bias[n];
    for (index_t k = 0; k < a.shape[2]; ++k) total += at(a, i, m, k) * at(b, i, k, n);
    at(out, i, m, n) = larger(total, 0);
  });
}

void batch_norm(grid out, grid x, const float* scale, const float* bias) {
  each_line(out, [&](index_t i, index_t c) {
    const float factor = scale[c] / std::sqrt(1 + epsilon), offset = bias[c];
    for (index_t k = 0; k < x.shape[2]; ++k) at(out, i, c, k) = at(x, i, c, k) * factor + offset;
  });
}

void group_norm(grid out, grid x, index_t groups) {
  const index_t width = x.shape[1] / groups;
  const auto count = static_cast<float>(width * x.shape[2]);
  for (index_t i = 0; i < x.shape[0]; ++i) {
    for (index_t first = 0; first < x.shape[1]; first += width) {
      const auto in_group = [&](const auto& body) {
        for (index_t c = first; c < first + width; ++c) {
          for (index_t k = 0; k < x.shape[2]; ++k) body(at(x, i, c, k), at(out, i, c, k));
        }
      };
      float mean = 0, squares = 0;
      in_group([&](float value, float&) { mean += value; });
      mean /= count;
      in_group([&](float value, float&) { squares += (value - mean) * (value - mean); });
      const float factor = 1 / std::sqrt(squares / count + epsilon);
      in_group([&](float value, float& result) { result = (value - mean) * factor; });
    }
  }
}

void gather(grid out, grid x, const std::int32_t* indices, int axis) {
  using I = index_t;
  if (axis == 0) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, indices[i], j, k); });
  if (axis == 1) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, i, indices[j], k); });
  if (axis == 2) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, i, j, indices[k]); });
}

void concat(grid out, grid x, grid y, int axis) {
  copy({out.data, x.shape, out.strides}, x);
  copy({out.data + x.shape.begin()[axis] * out.strides.begin()[axis], y.shape, out.strides}, y);
}

void mask(grid out, grid x, const std::int32_t* lengths, int axis) {
  each(out, [&](index_t i, index_t j, index_t k) {
    at(out, i, j, k) = (axis == 1 ? j : k) < lengths[i] ? at(x, i, j, k) : 0;
  });
}

void ragged_mean(grid out, grid x, const std::int32_t* lengths, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) { at(out, i, j, 0) = mean_of(x, i, j, lengths[i]); });
}

void window_max(grid out, grid x, int axis, index_t size, index_t step) {
  const index_t stride = x.strides.begin()[axis];
  x.strides.begin()[axis] *= step;
  each(out, [&](auto... i) {
    float best = -INFINITY;
    for (index_t w = 0; w < size; ++w) best = larger((&at(x, i...))[w * stride], best);
    at(out, i...) = best;
  });
}

void variance(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) {
    const float mean = mean_of(x, i, j, x.shape[2]);
    float squares = 0;
    for (index_t k = 0; k < x.shape[2]; ++k)
      squares += (at(x, i, j, k) - mean) * (at(x, i, j, k) - mean);
    at(out, i, j, 0) = squares / static_cast<float>(x.shape[2]);
  });
}

void centre(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) {
    const float mean = mean_of(x, i, j, x.shape[2]);
    for (index_t k = 0; k < x.shape[2]; ++k) at(out, i, j, k) = at(x, i, j, k) - mean;
  });
}

void softmax(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) {
    float best = -INFINITY, total = 0;
    for (index_t k = 0; k < x.shape[2]; ++k) best = larger(at(x, i, j, k), best);
    for (index_t k = 0; k < x.shape[2]; ++k)
      total += at(out, i, j, k) = std::exp(at(x, i, j, k) - best);
    for (index_t k = 0; k < x.shape[2]; ++k) at(out, i, j, k) /= total;
  });
}

void argmax(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) {
    index_t best = 0;
    float largest = at(x, i, j, 0);
    for (index_t k = 1; k < x.shape[2]; ++k) {
      if (at(x, i, j, k) > largest) largest = at(x, i, j, best = k);
    }
    at(out, i, j, 0) = static_cast<float>(best);
  });
}

void top_k(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  std::vector<float> line(static_cast<std::size_t>(x.shape[2]));
  each_line(x, [&](index_t i, index_t j) {
    for (index_t k = 0; k < x.shape[2]; ++k) line.begin()[k] = at(x, i, j, k);
    std::partial_sort(line.begin(), line.begin() + out.shape[2], line.end(), std::greater{});
    for (index_t k = 0; k < out.shape[2]; ++k) at(out, i, j, k) = line.begin()[k];
  });
}

void cumsum(grid out, grid x, int axis) {
  out = along(out, axis), x = along(x, axis);
  each_line(x, [&](index_t i, index_t j) {
    float total = 0;
    for (index_t k = 0; k < x.shape[2]; ++k) at(out, i, j, k) = total += at(x, i, j, k);
  });
}

void take_along_axis(grid out, grid x, const std::int32_t* indices, int axis) {
  using I = index_t;
  if (axis == 0) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, *indices++, j, k); });
  if (axis == 1) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, i, *indices++, k); });
  if (axis == 2) each(out, [&](I i, I j, I k) { at(out, i, j, k) = at(x, i, j, *indices++); });
}

void scatter_add(grid out, grid x, const std::int32_t* indices, int axis) {
  using I = index_t;
  std::fill_n(out.data, out.shape[0] * out.shape[1] * out.shape[2], 0.0F);
  if (axis == 0) each(x, [&](I i, I j, I k) { at(out, indices[i], j, k) += at(x, i, j, k); });
  if (axis == 1) each(x, [&](I i, I j, I k) { at(out, i, indices[j], k) += at(x, i, j, k); });
  if (axis == 2) each(x, [&](I i, I j, I k) { at(out, i, j, indices[k]) += at(x, i, j, k); });
}

void pad(grid out, grid x, int axis, index_t border) {
  std::fill_n(out.data, out.shape[0] * out.shape[1] * out.shape[2], 0.0F);
  copy({out.data + border * out.strides.begin()[axis], x.shape, out.strides}, x);
}

void conv(grid out, grid x, grid w, sliding by) {
  each(out, [&](index_t i, index_t filter, index_t k) {
    const index_t start = k * by.stride - by.padding, first = w.shape[1] < x.shape[1] ? filter : 0;
    const index_t low = std::max<index_t>(-start, 0), high = std::min(by.taps, x.shape[2] - start);
    float total = 0;
    for (index_t c = 0; c < w.shape[1]; ++c) {
      for (index_t t = low; t < high; ++t)
        total += at(w, filter, c, t) * at(x, i, first + c, start + t);
    }
    at(out, i, filter, k) = total;
  });
}

void average_pool(grid out, grid x, sliding by) {
  each(out, [&](index_t i, index_t c, index_t k) {
    const index_t start = k * by.stride - by.padding;
    const index_t low = std::max<index_t>(start, 0), high = std::min(start + by.taps, x.shape[2]);
    float total = 0;
    for (index_t t = low; t < high; ++t) total += at(x, i, c, t);
    at(out, i, c, k) = total / static_cast<float>(high - low);
  });
}

void max_pool(grid out, grid x) {
  constexpr index_t size = 3, step = 2;
  float* next = out.data;
  each(out, [&](index_t c, index_t i, index_t j) {
    const float* corner = x.data + (c * x.shape[1] + i * step) * x.shape[2] + j * step;
    float best = -INFINITY;
    for (index_t p = 0; p < size; ++p) {
      for (index_t q = 0; q < size; ++q) best = larger(corner[p * x.shape[2] + q], best);
    }
    *next++ = best;
  });
}

void depthwise(grid out, grid x, grid weights) {
  constexpr index_t size = 3;
  float* next = out.data;
  each_line(out, [&](index_t c, index_t i) {
    const float* row = x.data + (c * x.shape[1] + i) * x.shape[2];
    const float* w = weights.data + c % weights.shape[0] * size * size;
    for (index_t j = 0; j < out.shape[2]; ++j) {
      float total = 0;
      for (index_t p = 0; p < size; ++p) {
        for (index_t q = 0; q < size; ++q) total += row[p * x.shape[2] + j + q] * w[p * size + q];
      }
      *next++ = total;
    }
  });
}

void moving_sum(float* out, const float* x, index_t count, index_t size) {
  for (index_t i = 0; i < count; ++i) {
    float total = 0;
    for (index_t w = 0; w < size; ++w) total += x[i + w];
    out[i] = total;
  }
}

void gather_rows(float* out, const float* table, const std::int32_t* indices, index_t count,
                 index_t width) {
  for (index_t i = 0; i < count; ++i) {
    for (index_t k = 0; k < width; ++k) out[i * width + k] = table[indices[i] * width + k];
  }
}

void scale_by_powers(float* out, const float* x, const float* row, index_t rows, index_t columns) {
  float* const powers = out + (rows - 1) * columns;
  for (index_t k = 0; k < columns; ++k) powers[k] = std::pow(2.0F, row[k]);
  for (index_t i = 0; i < rows; ++i) {
    for (index_t k = 0; k < columns; ++k) out[i * columns + k] = x[i * columns + k] * powers[k];
  }
}

void twice_plus_one(float* out, const float* x, index_t count) {
  for (index_t i = 0; i < count; ++i) out[i] = x[i] * 2 + 1;
}

bool any(const bool* x, index_t count) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(x);
  unsigned char found = 0;
  for (index_t i = 0; i < count; ++i) found |= bytes[i];
  return found != 0;
}

std::int64_t sum(const std::int32_t* x, index_t count) {
  std::int64_t total = 0;
  for (index_t i = 0; i < count; ++i) total += x[i];
  return total;
}

}  // namespace cliffs::plain
