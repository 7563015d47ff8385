// Joins the backend's readers and writers to tensors of run-time type.
#include <weft/io.hpp>

#include <weft/io/safetensors.hpp>

namespace weft {

any_tensor load_npy(const std::filesystem::path& path) {
  const detail::stored_array stored = detail::open_npy(path.string());
  // Without its owner the array is copied, so the file is free to change afterwards.
  detail::stored_array borrowed = stored;
  borrowed.owner = nullptr;
  return any_tensor(borrowed);
}

void save_npy(const std::filesystem::path& path, const any_tensor& values) {
  detail::write_npy(path.string(), values.layout());
}

registers load_safetensors(const std::filesystem::path& path) {
  std::vector<registers::value_type> entries;
  for (auto& [name, array] : detail::open_safetensors(path.string())) {
    entries.emplace_back(std::move(name), any_tensor(array));
  }
  return registers(std::move(entries));
}

void save_safetensors(const std::filesystem::path& path, const registers& tensors) {
  std::vector<detail::named_array> arrays;
  for (const auto& [name, value] : tensors) arrays.push_back({name, {value.layout()}});
  detail::write_safetensors(path.string(), std::move(arrays));
}

}  // namespace weft
