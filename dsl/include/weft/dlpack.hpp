// Exchanges tensors with NumPy, PyTorch, JAX and others through DLPack, without a copy.
// The program must be able to find DLPack's own header, of version 0.6 or later.
#pragma once

#include <weft/tensor/view.hpp>

#include <dlpack/dlpack.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

namespace weft {
namespace detail {

/// `kDLBool`, which headers before DLPack 0.8 lack.
inline constexpr std::uint8_t dlpack_bool = 6;

template <element T>
inline constexpr DLDataType dlpack_type_of = [] {
  std::uint8_t code = std::is_signed_v<T> ? kDLInt : kDLUInt;
  if (real_element<T>) code = std::same_as<T, bfloat16> ? kDLBfloat : kDLFloat;
  if (std::same_as<T, bool>) code = dlpack_bool;
  return DLDataType{code, 8 * sizeof(T), 1};
}();

inline namespace WEFT_BUILD {

inline std::string dlpack_name(DLDataType type) {
  constexpr std::string_view kinds[] = {"int",    "uint",    "float", "handle",
                                        "bfloat", "complex", "bool"};
  const std::string name = type.code < std::size(kinds)
                               ? text(kinds[type.code], type.bits)
                               : text("type code ", type.code, " of ", type.bits, " bits");
  return type.lanes == 1 ? name : text(name, " in vectors of ", type.lanes);
}

inline void check_dlpack(const DLTensor& given, DLDataType type, std::size_t rank) {
  constexpr std::string_view who = "from_dlpack";
  // Through its bytes, as a newer producer's device may be outside this header's enum.
  const auto device = std::bit_cast<std::array<std::int32_t, 2>>(given.device)[0];
  if (device != kDLCPU) {
    fail(who, "the tensor is on a device of DLPack type ", device, "; move it to the CPU");
  }
  if (given.dtype.code != type.code || given.dtype.bits != type.bits || given.dtype.lanes != 1) {
    fail(who, "the tensor holds ", dlpack_name(given.dtype), ", but ", dlpack_name(type),
         " was asked for");
  }
  if (std::cmp_not_equal(given.ndim, rank)) {
    fail(who, "the tensor has rank ", given.ndim, ", but rank ", rank, " was asked for");
  }
  if (rank > 0 && given.shape == nullptr) fail(who, "the tensor has no shape");
  const index_t count = checked_volume(who, {given.shape, rank});
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(given.data) + given.byte_offset;
  if (count > 0 && address % (type.bits / 8U) != 0) {
    fail(who, "the elements are not aligned for ", dlpack_name(type), "; pass a copy");
  }
}

/// What a consumer's `DLManagedTensor` points into.
template <std::size_t Rank>
struct exported_tensor {
  shape_t<Rank> shape;
  shape_t<Rank> strides;
  std::shared_ptr<const void> owner;
  DLManagedTensor managed = {};
};

}  // namespace WEFT_BUILD
}  // namespace detail

inline namespace WEFT_BUILD {

/// A view of the tensor, which it owns from now on: the deleter is called when the last copy of the
/// view goes, or before an error is thrown. Throws unless the tensor is on the CPU and has this
/// type and rank. A const `T` forbids writing.
template <class T, std::size_t Rank>
  requires element<std::remove_const_t<T>> && (Rank <= max_rank)
tensor_view<T, Rank> from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) detail::fail("from_dlpack", "the pointer is null");
  std::shared_ptr<const void> owner(managed, [](DLManagedTensor* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  const DLTensor& given = managed->dl_tensor;
  detail::check_dlpack(given, detail::dlpack_type_of<std::remove_const_t<T>>, Rank);

  const auto shape = detail::to_array<Rank>({given.shape, Rank});
  const auto strides = given.strides == nullptr
                           ? detail::to_array<Rank>(detail::dense_strides(shape))
                           : detail::to_array<Rank>({given.strides, Rank});
  detail::check_borrow(given.data, shape, strides);
  void* first =
      given.data == nullptr ? nullptr : static_cast<char*>(given.data) + given.byte_offset;
  return {static_cast<T*>(first), shape, strides, std::move(owner)};
}

/// The same elements for a consumer, who must call the deleter once. Until then they stay alive,
/// unless the view only borrows them. DLPack cannot say that a const view must not be written.
template <class T, std::size_t Rank>
[[nodiscard]] DLManagedTensor* to_dlpack(const tensor_view<T, Rank>& values) {
  using exported = detail::exported_tensor<Rank>;
  using plain = std::remove_const_t<T>;
  auto* held = new exported{values.shape(), values.strides(), values.owner()};
  held->managed = {
      .dl_tensor = {.data = const_cast<plain*>(values.data()),
                    .device = {kDLCPU, 0},
                    .ndim = static_cast<int>(Rank),
                    .dtype = detail::dlpack_type_of<plain>,
                    .shape = held->shape.data(),
                    .strides = held->strides.data(),
                    .byte_offset = 0},
      .manager_ctx = held,
      .deleter = [](DLManagedTensor* self) { delete static_cast<exported*>(self->manager_ctx); }};
  return &held->managed;
}

/// The same for a tensor, or a `fixed` view.
template <expression Stored>
  requires requires(const Stored& values) { values.share(); }
[[nodiscard]] DLManagedTensor* to_dlpack(const Stored& values) {
  return weft::to_dlpack(values.share());
}

}  // namespace WEFT_BUILD
}  // namespace weft
