// Joins the readers and writers of each format to tensors of run-time type.
#include <weft/io.hpp>

#include "io/safetensors.hpp"
#include "io/safetensors_index.hpp"
#include "io/saving.hpp"

namespace weft {
namespace {

detail::safetensors_contents open_safetensors(const std::filesystem::path& path) {
  const detail::mapped_file file = detail::map_file(path.string());
  return path.extension() == ".json" ? detail::read_shards(path, detail::as_text(file.bytes))
                                     : detail::read_safetensors(path.string(), file);
}

}  // namespace

any_tensor load_npy(const std::filesystem::path& path) {
  const detail::stored_array stored = detail::open_npy(path.string(), std::nullopt);
  // Without its owner the array is copied, so the file is free to change afterwards.
  detail::stored_array borrowed = stored;
  borrowed.owner = nullptr;
  return any_tensor(borrowed);
}

void save_npy(const std::filesystem::path& path, const any_tensor& values) {
  detail::write_npy(path.string(), values.layout());
}

registers load_safetensors(const std::filesystem::path& path) {
  detail::safetensors_contents contents = open_safetensors(path);
  return {std::move(contents.tensors), std::move(contents.unreadable)};
}

std::map<std::string, std::string> load_safetensors_metadata(const std::filesystem::path& path) {
  return open_safetensors(path).metadata;
}

void save_safetensors(const std::filesystem::path& path, const registers& tensors,
                      const std::map<std::string, std::string>& metadata) {
  detail::check_nothing_is_lost(path.string(), tensors);
  detail::write_safetensors(path.string(), tensors, metadata);
}

}  // namespace weft
