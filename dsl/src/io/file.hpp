// The operating system's side of the file formats: mapping for reads, replacement for writes.
#pragma once

#include <weft/tensor/stored_array.hpp>

#include <bit>
#include <functional>
#include <span>
#include <string>

namespace weft::detail {

static_assert(std::endian::native == std::endian::little,
              "weft's file formats are written for little-endian machines.");

/// The bytes of a file, or of a part of one.
struct mapped_file {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner = {};   ///< Null if the bytes are borrowed, and no mapping
  std::span<const std::byte> mapping = {};  ///< The whole file

  /// Gives the pages under and around `range` back to the system. A later read fetches them again.
  void evict(std::span<const std::byte> range) const;

  /// A part that keeps the mapping alive, and is evicted when its last copy goes.
  mapped_file part(std::span<const std::byte> range) const;
};

/// Throws unless `path` is a regular file that can be read.
std::size_t regular_file_size(const std::string& path);

/// Maps a regular file for reading. Errors name the path.
mapped_file map_file(const std::string& path);

/// The number that up to eight bytes spell, least significant first.
std::uint64_t read_little_endian(std::span<const std::byte> bytes);

/// The first `size` bytes of `value`, least significant first.
std::string little_endian_bytes(std::uint64_t value, std::size_t size);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Writes beside `path` and takes its place on `commit`. Until then the old file stays whole, and
/// destruction removes every trace. Errors name the path.
class replacement_file {
 public:
  explicit replacement_file(std::string path);
  replacement_file(const replacement_file&) = delete;
  replacement_file& operator=(const replacement_file&) = delete;
  ~replacement_file();

  void write(std::string_view bytes);

  /// Writes the elements as `type`, in row-major order.
  void write(const stored_array& array, dtype type);

  /// For a library that writes files by name: `write` is given the one to replace.
  void write_by_name(const std::function<void(const std::string&)>& write);

  void commit();

 private:
  std::string path_;
  std::string target_;  ///< `path_` with symbolic links followed
  std::string temporary_;
  int descriptor_ = -1;
};

}  // namespace weft::detail
