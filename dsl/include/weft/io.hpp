// Tensors in files: NumPy's .npy and safetensors.
//
// Every error names the file and the cause. A save replaces the file in one step, so a failed one
// leaves the old file whole.
#pragma once

#include <weft/io/npy.hpp>
#include <weft/tensor/registers.hpp>
#include <weft/tensor/tensor.hpp>

#include <filesystem>

namespace weft {

/// Reads a .npy file of this rank and of any bool, integer or real type. Elements convert as by
/// `cast`, except that an integer which does not fit `T` is an error.
template <element T, std::size_t Rank>
tensor<T, Rank> load_npy(const std::filesystem::path& path) {
  const detail::stored_array stored = detail::open_npy(path.string());
  const detail::shape_span shape = stored.layout.shape;
  if (shape.size() != Rank) {
    detail::fail(path.string(), "has shape ", shape, " of rank ", shape.size(), ", but rank ", Rank,
                 " was asked for");
  }
  tensor<T, Rank> values(detail::uninitialized{}, detail::to_array<Rank>(shape));
  detail::convert(path.string(), stored, 0, values.size(), dtype_of<T>, values.data());
  return values;
}

/// Reads a .npy file in the type and the rank that it has. Long double becomes double.
any_tensor load_npy(const std::filesystem::path& path);

/// Writes a .npy file. bfloat16, which NumPy lacks, is saved as float.
void save_npy(const std::filesystem::path& path, const any_tensor& values);

/// The same for a tensor or a view, which is not copied, or for an expression, which is evaluated.
template <expression E, class Build = detail::build_tag>
void save_npy(const std::filesystem::path& path, const E& values) {
  if constexpr (requires { detail::erase(values); }) {
    detail::write_npy(path.string(), detail::erase(values));
  } else if constexpr (std::same_as<E, tensor<element_of<E>, rank_of<E>>>) {
    weft::save_npy(path, values.share());
  } else {
    weft::save_npy(path, any_tensor(values));
  }
}

/// Maps a safetensors file into memory. The mapping lasts as long as any of its tensors or their
/// views. Meanwhile the file may be deleted or saved over, but not changed in place.
registers load_safetensors(const std::filesystem::path& path);

/// Writes a safetensors file. Throws for a name that is not UTF-8, or is "__metadata__".
void save_safetensors(const std::filesystem::path& path, const registers& tensors);

}  // namespace weft
