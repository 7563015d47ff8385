// Zip archives through libzip, whose failures become errors that name the file.
#pragma once

#include <zip.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

using zip_handle = std::unique_ptr<zip_t, decltype(&zip_discard)>;

struct zip_entry {
  std::uint64_t index;
  std::string name;
  std::uint64_t size;  ///< Once unpacked
};

/// The unpacked bytes of one entry, in order.
class zip_stream {
 public:
  zip_stream(std::string who, zip_t* archive, const zip_entry& entry);

  std::uint64_t remaining() const { return remaining_; }

  /// Fills `to`, which is no larger than what remains. Throws if the entry ends too soon.
  void read(std::span<std::byte> to);

  /// Call when nothing remains. Throws if the entry goes on, or if its checksum is wrong.
  void finish();

 private:
  std::size_t read_some(std::span<std::byte> to);

  std::string who_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  std::uint64_t remaining_;
};

class zip_reader {
 public:
  /// Throws if the entries claim more bytes than the file can hold. It unpacks nothing.
  explicit zip_reader(const std::string& path);

  /// Folders are left out.
  const std::vector<zip_entry>& entries() const { return entries_; }

  /// Its errors start with `who`.
  zip_stream open(std::string who, const zip_entry& entry) {
    return {std::move(who), archive_.get(), entry};
  }

 private:
  zip_handle archive_;
  std::vector<zip_entry> entries_;
};

/// An entry to write, whose bytes are `head` and then `body`.
struct new_zip_entry {
  std::string name;
  std::string head;
  std::span<const std::byte> body;
};

/// Replaces the file with an uncompressed archive. Equal entries give equal bytes.
void write_zip(const std::string& path, std::span<const new_zip_entry> entries);

}  // namespace weft::detail
