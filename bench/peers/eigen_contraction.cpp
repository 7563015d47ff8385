// Eigen Tensor's contraction, compiled once.
#include "peers/eigen_tensor.hpp"

namespace bench::eigen {

template <class T>
void contract(const_matrix<T> a, int a_axis, const_matrix<T> b, int b_axis, matrix<T> c,
              const Eigen::ThreadPoolDevice& device) {
  c.device(device) = a.contract(b, std::array{Eigen::IndexPair<Eigen::Index>(a_axis, b_axis)});
}

template void contract(const_matrix<float>, int, const_matrix<float>, int, matrix<float>,
                       const Eigen::ThreadPoolDevice&);
template void contract(const_matrix<double>, int, const_matrix<double>, int, matrix<double>,
                       const Eigen::ThreadPoolDevice&);

}  // namespace bench::eigen
