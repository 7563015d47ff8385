// Calls libzip, and checks the sizes that an archive states, which libzip takes on trust.
#include "io/zip_archive.hpp"

#include "io/file.hpp"

namespace weft::detail {
namespace {

/// Deflate spends at least two bits on a run of 258 bytes.
constexpr std::uint64_t most_deflate_ratio = 1032;

/// The format counts the bytes of a name in 16 bits.
constexpr std::size_t longest_zip_name = 0xFFFF;

/// 1 January 1980, the first day that the format has, and the one that NumPy writes.
constexpr zip_uint16_t first_dos_date = 1 << 5 | 1;

zip_handle open_zip(std::string_view who, const std::string& path, int flags, const char* action) {
  int code = 0;
  zip_handle archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  if (code == ZIP_ER_NOZIP) fail(who, "is not a zip archive such as .npz, or is cut short");
  zip_error_t problem;
  zip_error_init_with_code(&problem, code);
  const std::string cause = zip_error_strerror(&problem);
  zip_error_fini(&problem);
  fail(who, "cannot ", action, ": ", cause);
}

bool can_unpack_to_its_size(const zip_stat_t& entry) {
  if (entry.comp_method == ZIP_CM_STORE) return entry.size <= entry.comp_size;
  return entry.comp_method != ZIP_CM_DEFLATE || entry.size / most_deflate_ratio <= entry.comp_size;
}

zip_buffer_fragment_t fragment_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(bytes.data())), bytes.size()};
}

void add_entry(std::string_view who, zip_t* archive, const new_zip_entry& entry) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail(who, "cannot write ", in_quotes(entry.name), ": ", zip_strerror(archive));
  };
  const zip_buffer_fragment_t parts[] = {fragment_of(std::as_bytes(std::span(entry.head))),
                                         fragment_of(entry.body)};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts, std::size(parts), 0);
  check(source != nullptr);
  const bool name_fits =
      entry.name.size() <= longest_zip_name && entry.name.find('\0') == std::string::npos;
  const zip_int64_t added =
      name_fits ? zip_file_add(archive, entry.name.c_str(), source, ZIP_FL_ENC_UTF_8) : -1;
  if (added < 0) {
    zip_source_free(source);
    fail(who, "the name ", in_quotes(entry.name), " is not printable UTF-8 of at most ",
         longest_zip_name, " bytes");
  }
  const auto index = static_cast<zip_uint64_t>(added);
  check(zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0);
  check(zip_file_set_dostime(archive, index, 0, first_dos_date, 0) == 0);
}

}  // namespace

zip_stream::zip_stream(std::string who, zip_t* archive, const zip_entry& entry)
    : who_(std::move(who)),
      file_(zip_fopen_index(archive, entry.index, 0), zip_fclose),
      remaining_(entry.size) {
  if (!file_) fail(who_, "cannot be unpacked: ", zip_strerror(archive));
}

void zip_stream::read(std::span<std::byte> to) {
  while (!to.empty()) {
    const std::size_t count = read_some(to);
    if (count == 0) fail(who_, "holds ", remaining_, " bytes fewer than it claims");
    to = to.subspan(count);
    remaining_ -= count;
  }
}

void zip_stream::finish() {
  std::byte surplus[1];
  if (read_some(surplus) != 0) fail(who_, "holds more bytes than it claims");
}

std::size_t zip_stream::read_some(std::span<std::byte> to) {
  // zlib counts in 32 bits.
  constexpr std::size_t most_at_once = std::size_t{1} << 30;
  const zip_int64_t count = zip_fread(file_.get(), to.data(), std::min(to.size(), most_at_once));
  if (count < 0) fail(who_, "is damaged: ", zip_file_strerror(file_.get()));
  return static_cast<std::size_t>(count);
}

zip_reader::zip_reader(const std::string& path) : archive_(nullptr, zip_discard) {
  // Entries that overlap could unpack the same bytes many times, so each byte counts only once.
  std::uint64_t unclaimed = regular_file_size(path);
  if (unclaimed == 0) fail(path, "is empty");
  archive_ = open_zip(path, path, ZIP_RDONLY, "open");
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(archive_.get(), 0));
  for (std::uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) {
      fail(path, "is damaged: ", zip_strerror(archive_.get()));
    }
    if (entry.comp_size > unclaimed || !can_unpack_to_its_size(entry)) {
      fail(path, "entry ", in_quotes(entry.name), " claims ", std::max(entry.size, entry.comp_size),
           " bytes, which is more than the archive holds for it");
    }
    unclaimed -= entry.comp_size;
    if (!std::string_view(entry.name).ends_with('/')) {
      entries_.push_back({index, entry.name, entry.size});
    }
  }
}

void write_zip(const std::string& path, std::span<const new_zip_entry> entries) {
  replacement_file file(path);
  if (entries.empty()) {
    // libzip deletes an archive with no entries. One is just the record that ends every archive.
    file.write("PK\5\6" + std::string(18, '\0'));
  } else {
    file.write_by_name([&](const std::string& temporary) {
      zip_handle archive = open_zip(path, temporary, ZIP_TRUNCATE, "write");
      for (const new_zip_entry& entry : entries) add_entry(path, archive.get(), entry);
      if (zip_close(archive.get()) != 0) fail(path, "cannot write: ", zip_strerror(archive.get()));
      static_cast<void>(archive.release());  // Closing has freed it.
    });
  }
  file.commit();
}

}  // namespace weft::detail
