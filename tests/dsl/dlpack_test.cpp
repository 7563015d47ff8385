// DLPack, against structs that are filled in from its header's description.
#include <weft/dlpack.hpp>
#include <weft/tensor/fixed.hpp>

#include "support/catch.hpp"

#include <optional>

namespace {

using namespace weft;

/// Six floats of shape [2, 3], and a count of the calls of their deleter.
struct producer {
  float data[6] = {0, 1, 2, 3, 4, 5};
  std::int64_t shape[2] = {2, 3};
  int releases = 0;
  DLManagedTensor managed{{data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 0},
                          &releases,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
};

template <class T>
std::array<int, 3> exported_type() {
  DLManagedTensor* managed = to_dlpack(tensor<T, 0>());
  const DLDataType type = managed->dl_tensor.dtype;
  CHECK(from_dlpack<T, 0>(managed).size() == 1);
  return {type.code, type.bits, type.lanes};
}

}  // namespace

TEST_CASE("from_dlpack shares the elements, and its last copy releases them once", "[core]") {
  producer source;
  std::optional<tensor_view<const float, 2>> copy;
  {
    const auto x = weft::from_dlpack<float, 2>(&source.managed);
    x(1, 0) = 9;
    copy = x;
  }
  CHECK(source.data[3] == 9);
  CHECK(source.releases == 0);
  copy.reset();
  CHECK(source.releases == 1);
}

TEST_CASE("from_dlpack follows strides and the byte offset, and needs no deleter") {
  producer source;
  std::int64_t strides[] = {-1, -2};
  source.managed.dl_tensor.strides = strides;
  source.managed.dl_tensor.byte_offset = 5 * sizeof(float);
  source.managed.deleter = nullptr;
  const auto x = from_dlpack<const float, 2>(&source.managed);
  CHECK(x(0, 0) == 5);
  CHECK(x(1, 1) == 2);
}

TEST_CASE("a tensor that from_dlpack refuses is released once too", "[core]") {
  const auto check = [](auto spoil, const std::string& cause) {
    producer source;
    spoil(source.managed.dl_tensor);
    CHECK_ERROR((from_dlpack<float, 2>(&source.managed)), cause);
    CHECK(source.releases == 1);
  };
  check([](DLTensor& x) { x.device.device_type = kDLCUDA; }, "device of DLPack type 2");
  check([](DLTensor& x) { x.dtype.bits = 64; }, "holds float64, but float32 was asked for");
  check([](DLTensor& x) { x.dtype.code = kDLInt; }, "holds int32");
  check([](DLTensor& x) { x.dtype.code = 99; }, "type code 99");
  check([](DLTensor& x) { x.dtype.lanes = 4; }, "vectors of 4");
  check([](DLTensor& x) { x.ndim = 1; }, "has rank 1, but rank 2");
  check([](DLTensor& x) { x.shape[0] = -2; }, "negative");
  check([](DLTensor& x) { x.shape = nullptr; }, "no shape");
  check([](DLTensor& x) { x.byte_offset = 2; }, "not aligned");
  check([](DLTensor& x) { x.data = nullptr; }, "null");
  CHECK_ERROR((from_dlpack<float, 2>(nullptr)), "null");
}

TEST_CASE("to_dlpack keeps a tensor alive until the deleter is called", "[core]") {
  std::optional<tensor<float, 2>> y(std::in_place, shape_t<2>{2, 3});
  const std::weak_ptr<const void> storage = y->share().owner();
  DLManagedTensor* managed = weft::to_dlpack(*y);
  const DLTensor& given = managed->dl_tensor;
  CHECK(given.data == y->data());
  y.reset();
  CHECK(given.device.device_type == kDLCPU);
  CHECK(std::vector(given.shape, given.shape + given.ndim) == std::vector<index_t>{2, 3});
  CHECK(std::vector(given.strides, given.strides + given.ndim) == std::vector<index_t>{3, 1});
  CHECK(!storage.expired());
  managed->deleter(managed);
  CHECK(storage.expired());
}

TEST_CASE("to_dlpack takes strided and fixed views") {
  const std::array<int, 6> data{0, 1, 2, 3, 4, 5};
  CHECK(from_dlpack<const int, 2>(to_dlpack(view(data.data(), {3, 2}, {1, 3})))(2, 1) == 5);
  CHECK(from_dlpack<const int, 2>(to_dlpack(fixed<3, 2>(data)))(1, 1) == 3);
}

TEST_CASE("to_dlpack names each kind of element") {
  CHECK(exported_type<std::int64_t>() == std::array{0, 64, 1});
  CHECK(exported_type<std::uint8_t>() == std::array{1, 8, 1});
  CHECK(exported_type<float16>() == std::array{2, 16, 1});
  CHECK(exported_type<bfloat16>() == std::array{4, 16, 1});
  CHECK(exported_type<bool>() == std::array{6, 8, 1});
}
