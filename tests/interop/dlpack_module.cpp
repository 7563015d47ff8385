// A shared library through which check_dlpack.py passes tensors to weft and takes them back.
#include <weft/dlpack.hpp>

#include <numeric>
#include <string>

/// Takes a matrix as `type`, and gives its transpose. Null after an error, which `cause` holds.
extern "C" DLManagedTensor* transposed(DLManagedTensor* matrix, int type, const char** cause) try {
  return weft::visit_dtype(static_cast<weft::dtype>(type), [&]<class T>(T) {
    const auto x = weft::from_dlpack<T, 2>(matrix);
    return weft::to_dlpack(weft::tensor_view<T, 2>(x.data(), {x.shape()[1], x.shape()[0]},
                                                   {x.strides()[1], x.strides()[0]}, x.owner()));
  });
} catch (const weft::error& failure) {
  static std::string message;
  message = failure.what();
  *cause = message.c_str();
  return nullptr;
}

/// A tensor of weft's own, which holds 0 to 5 as [2, 3].
extern "C" DLManagedTensor* counted() {
  weft::tensor<float, 2> values({2, 3});
  std::iota(values.begin(), values.end(), 0.0F);
  return weft::to_dlpack(values);
}
