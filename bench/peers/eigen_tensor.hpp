// Eigen Tensor over the problems' memory. It includes nothing else of the suite, so that
// eigen_contraction.cpp, which takes minutes to compile with Eigen 5 and AVX-512, is rarely
// rebuilt.
#pragma once

#define EIGEN_USE_THREADS

#include <unsupported/Eigen/CXX11/Tensor>

namespace bench::eigen {

/// With one thread, the device evaluates on the caller's.
struct workers {
  explicit workers(int threads) : pool(threads), device(&pool, threads) {}

  Eigen::ThreadPool pool;
  Eigen::ThreadPoolDevice device;
};

/// Row-major memory as a tensor.
template <class T, class... Extents>
auto map(T* data, Extents... extents) {
  using tensor = Eigen::Tensor<std::remove_const_t<T>, sizeof...(Extents), Eigen::RowMajor>;
  return Eigen::TensorMap<std::conditional_t<std::is_const_v<T>, const tensor, tensor>>(data,
                                                                                        extents...);
}

template <class T>
using matrix = Eigen::TensorMap<Eigen::Tensor<T, 2, Eigen::RowMajor>>;
template <class T>
using const_matrix = Eigen::TensorMap<const Eigen::Tensor<T, 2, Eigen::RowMajor>>;

/// Sums over the given axis of `a` and of `b`. Eigen always evaluates a contraction into memory, so
/// a statement of its own loses nothing.
template <class T>
void contract(const_matrix<T> a, int a_axis, const_matrix<T> b, int b_axis, matrix<T> c,
              const Eigen::ThreadPoolDevice& device);

}  // namespace bench::eigen
