// Expected values for the operator tests, from plain loops in double that use no op of weft.
#pragma once

#include "support/testing.hpp"

#include <limits>
#include <tuple>

namespace weft::test {

using numbers = std::vector<double>;

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T>
inline constexpr double tolerance_of = std::same_as<T, double> ? 1e-12 : 2e-5;

/// Below, at and above the width of every vector, and several vectors with a tail.
inline constexpr std::array<index_t, 9> awkward_lengths{1, 2, 3, 7, 8, 15, 16, 17, 131};

/// Calls `visit` with each index of `shape`, in row-major order.
template <std::size_t Rank, class Visit>
void for_each_index(const shape_t<Rank>& shape, const Visit& visit) {
  index_t count = 1;
  for (const index_t extent : shape) count *= extent;
  shape_t<Rank> index{};
  for (; count > 0; --count) {
    visit(index);
    for (std::size_t axis = Rank; axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

/// `formula(index)` for each index of `shape`.
template <std::size_t Rank, class Formula>
numbers tabulate(const shape_t<Rank>& shape, const Formula& formula) {
  numbers values;
  for_each_index(shape, [&](const auto& index) { values.push_back(formula(index)); });
  return values;
}

/// An element of a tensor or a view, which is broadcast to the index.
template <class X, std::size_t Rank>
double at(const X& x, const shape_t<Rank>& index) {
  shape_t<X::rank> own{};
  for (std::size_t axis = 0; axis < X::rank; ++axis) {
    own[axis] = x.shape()[axis] == 1 ? 0 : index[Rank - X::rank + axis];
  }
  return static_cast<double>(std::apply(x, own));
}

template <std::size_t Rank>
std::size_t from_front(int axis) {
  return static_cast<std::size_t>(axis < 0 ? axis + int{Rank} : axis);
}

template <class T, std::size_t Rank>
tensor<T, Rank> tensor_of(const shape_t<Rank>& shape, const numbers& values) {
  tensor<T, Rank> result(shape);
  REQUIRE(std::ssize(values) == result.size());
  std::ranges::transform(values, result.begin(), [](double x) { return static_cast<T>(x); });
  return result;
}

template <class T, std::size_t Rank>
tensor<T, Rank> random_of(const shape_t<Rank>& shape, unsigned seed) {
  return tensor_of<T>(shape, random_values(tensor<T, Rank>(shape).size(), seed, -1, 1));
}

inline numbers repeated(const numbers& pattern, index_t times) {
  numbers values;
  for (; times > 0; --times) values.insert(values.end(), pattern.begin(), pattern.end());
  return values;
}

inline numbers counting(index_t count, double first = 0) {
  return tabulate(shape_t<1>{count}, [&](auto i) { return first + static_cast<double>(i[0]); });
}

/// The elements that one statistic pools.
struct pool {
  numbers values;

  double count() const { return static_cast<double>(values.size()); }
  template <class Term>
  double sum_of(const Term& term) const {
    long double total = 0;
    for (const double x : values) total += term(x);
    return static_cast<double>(total);
  }
  double sum() const {
    return sum_of([](double x) { return x; });
  }
  double mean() const { return sum() / std::max(count(), 1.0); }
  double variance() const {
    return sum_of([centre = mean()](double x) { return (x - centre) * (x - centre); }) /
           std::max(count(), 1.0);
  }
  double max() const { return values.empty() ? -infinity : std::ranges::max(values); }
  double min() const { return values.empty() ? infinity : std::ranges::min(values); }
};

/// Sorts the elements of `x` into `count` pools. `pool_of(index)` is negative for padding.
template <class X, class PoolOf>
std::vector<pool> pools_of(const X& x, index_t count, const PoolOf& pool_of) {
  std::vector<pool> pools(static_cast<std::size_t>(count));
  for_each_index(x.shape(), [&](const auto& index) {
    const index_t which = pool_of(index);
    if (which >= 0) pools.at(static_cast<std::size_t>(which)).values.push_back(at(x, index));
  });
  return pools;
}

template <class Statistic>
numbers each_of(const std::vector<pool>& pools, const Statistic& statistic) {
  numbers values;
  for (const pool& each : pools) values.push_back(std::invoke(statistic, each));
  return values;
}

inline double entry(const numbers& values, index_t index) {
  return values.at(static_cast<std::size_t>(index));
}

/// `(x - mean) / sqrt(variance + eps)` within each pool, then `affine(that, index)`; 0 at padding.
template <class X, class PoolOf, class Affine>
numbers plain_norm(const X& x, index_t count, const PoolOf& pool_of, double eps,
                   const Affine& affine) {
  const std::vector<pool> pools = pools_of(x, count, pool_of);
  const numbers means = each_of(pools, &pool::mean);
  const numbers variances = each_of(pools, &pool::variance);
  return tabulate(x.shape(), [&](const auto& index) -> double {
    const index_t which = pool_of(index);
    if (which < 0) return 0;
    return affine((at(x, index) - entry(means, which)) / std::sqrt(entry(variances, which) + eps),
                  index);
  });
}

/// Softmax, or its logarithm, within each pool; 0 at padding.
template <class X, class PoolOf>
numbers plain_softmax(const X& x, index_t count, const PoolOf& pool_of, bool logarithm) {
  const numbers sums = each_of(pools_of(x, count, pool_of), [](const pool& each) {
    return each.sum_of([](double value) { return std::exp(value); });
  });
  return tabulate(x.shape(), [&](const auto& index) -> double {
    if (pool_of(index) < 0) return 0;
    const double share = std::exp(at(x, index)) / entry(sums, pool_of(index));
    return logarithm ? std::log(share) : share;
  });
}

/// The product of tensors or views, term by term.
template <class A, class B>
numbers plain_gemm2(const A& a, const B& b, const gemm2_params& p = {}) {
  constexpr std::size_t rank = std::max(A::rank, B::rank);
  const std::size_t rows = from_front<rank>(p.axis);
  const auto oriented = [&](shape_t<rank> items, bool transposed) {
    if (transposed) std::swap(items[rows], items.back());
    return items;
  };
  const auto extents = [&](const auto& x, bool transposed) {
    shape_t<rank> shape;
    shape.fill(1);
    std::copy_backward(x.shape().begin(), x.shape().end(), shape.end());
    return oriented(shape, transposed);
  };
  const shape_t<rank> left = extents(a, p.transpose_a);
  shape_t<rank> shape = extents(b, p.transpose_b);
  for (std::size_t axis = 0; axis + 1 < rank; ++axis) {
    if (axis == rows || shape[axis] == 1) shape[axis] = left[axis];
  }
  return tabulate(shape, [&](const shape_t<rank>& index) {
    double total = 0;
    shape_t<rank> in_a = index;
    shape_t<rank> in_b = index;
    for (index_t k = 0; k < left.back(); ++k) {
      in_a.back() = in_b[rows] = k;
      total += at(a, oriented(in_a, p.transpose_a)) * at(b, oriented(in_b, p.transpose_b));
    }
    return p.alpha * total;
  });
}

}  // namespace weft::test
