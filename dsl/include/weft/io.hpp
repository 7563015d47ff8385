// Tensors in files: NumPy's .npy and .npz, and safetensors.
//
// Every error names the file and the cause. A save replaces the file in one step, so a failed one
// leaves the old file whole.
#pragma once

#include <weft/io/npy.hpp>
#include <weft/tensor/registers.hpp>
#include <weft/tensor/tensor.hpp>

#include <filesystem>
#include <map>
#include <string>

namespace weft {

/// Reads a .npy file of this rank and of any bool, integer or real type. Elements convert as by
/// `cast`, except that an integer which does not fit `T` is an error. With `T` = bfloat16 it
/// also reads the untyped pairs of bytes that ml_dtypes saves.
template <element T, std::size_t Rank>
tensor<T, Rank> load_npy(const std::filesystem::path& path) {
  const detail::stored_array stored = detail::open_npy(path.string(), dtype_of<T>);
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

struct npz_params {
  /// The most bytes that all entries together may take once they are unpacked.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
};

/// Reads a .npz archive, stored or compressed. An entry that is no array of numbers is an error
/// only when it is asked for. Throws if weft was built without libzip, as `save_npz` does.
registers load_npz(const std::filesystem::path& path, const npz_params& p = {});

/// Writes an uncompressed .npz archive, as `numpy.savez` does. bfloat16 is saved as float.
void save_npz(const std::filesystem::path& path, const registers& tensors);

/// Maps a safetensors file into memory, or all the shards that a `*.index.json` names. A tensor
/// takes memory from when it is read until its last copy or view goes. Meanwhile the file may be
/// deleted or saved over, but not changed in place. 8-bit floats become float16. A tensor of an
/// unknown type is an error only when it is asked for.
registers load_safetensors(const std::filesystem::path& path);

/// The strings under "__metadata__". For an index it gives those of all its shards.
std::map<std::string, std::string> load_safetensors_metadata(const std::filesystem::path& path);

/// Writes a safetensors file. Throws for text that is not UTF-8, or a tensor named "__metadata__".
void save_safetensors(const std::filesystem::path& path, const registers& tensors,
                      const std::map<std::string, std::string>& metadata = {});

}  // namespace weft
