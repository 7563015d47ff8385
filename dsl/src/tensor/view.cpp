// Checks memory that a caller lends through `view`.
#include <weft/tensor/view.hpp>

#include <cmath>

namespace weft::detail {

void check_borrow(const void* data, shape_span shape, shape_span strides) {
  if (checked_volume("view", shape) > 0 && data == nullptr) {
    fail("view", "the pointer is null, but shape ", shape, " has elements");
  }
  double reach = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 2) continue;
    reach += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(shape[axis]);
  }
  if (reach > 0x1p57) fail("view", "strides ", strides, " overflow with shape ", shape);
}

}  // namespace weft::detail
