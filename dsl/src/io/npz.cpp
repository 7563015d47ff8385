// Reads and writes .npz: a zip archive with a .npy file for each array.
#include <weft/io.hpp>

#include "io/npy_header.hpp"
#include "io/saving.hpp"
#include "io/zip_archive.hpp"

#include <new>
#include <set>

namespace weft {
namespace detail {
namespace {

constexpr std::string_view npy_suffix = ".npy";

std::string array_name(const zip_entry& entry) {
  const std::size_t suffix = entry.name.ends_with(npy_suffix) ? npy_suffix.size() : 0;
  return entry.name.substr(0, entry.name.size() - suffix);
}

void check_directory(std::string_view who, std::span<const zip_entry> entries,
                     std::uint64_t max_bytes) {
  std::set<std::string> names;
  std::uint64_t allowed = max_bytes;
  for (const zip_entry& entry : entries) {
    if (entry.size > allowed) {
      fail(who, "entry ", in_quotes(entry.name), " of ", entry.size,
           " bytes takes the archive over the limit of ", max_bytes,
           "; if you trust it, raise max_bytes");
    }
    allowed -= entry.size;
    if (!names.insert(array_name(entry)).second) {
      fail(who, "entry ", in_quotes(array_name(entry)), " appears twice");
    }
  }
}

/// The header is checked against the entry's size before the elements get any memory.
any_tensor unpack_array(std::string_view who, zip_stream stream) try {
  std::vector<std::byte> header;
  stored_array array = take_npy_header(who, [&](std::size_t count) {
    header.resize(std::min<std::uint64_t>(count, stream.remaining()));
    stream.read(header);
    return std::span<const std::byte>(header);
  });
  check_npy_data(who, array, stream.remaining());
  const std::shared_ptr<void> elements = allocate(static_cast<index_t>(array.bytes()));
  array.owner = elements;
  array.layout.data = static_cast<std::byte*>(elements.get());
  stream.read({array.layout.data, array.bytes()});
  stream.finish();
  return any_tensor(array);
} catch (const std::bad_alloc&) {
  fail(who, "does not fit in memory");
}

}  // namespace
}  // namespace detail

registers load_npz(const std::filesystem::path& path, const npz_params& p) {
  using namespace detail;
  zip_reader archive(path.string());
  check_directory(path.string(), archive.entries(), p.max_bytes);

  std::vector<registers::value_type> arrays;
  unreadable_entries unreadable;
  for (const zip_entry& entry : archive.entries()) {
    const std::string name = array_name(entry);
    const std::string who = text(path.string(), ": entry ", in_quotes(name));
    try {
      any_tensor values = unpack_array(who, archive.open(who, entry));
      if (values.dtype() == dtype::bfloat16) {
        unreadable[name] = {explain_untyped(who, "get<bfloat16, Rank>"), std::move(values)};
      } else {
        arrays.emplace_back(name, std::move(values));
      }
    } catch (const unsupported_npy& odd) {
      unreadable[name] = {odd.what()};
    }
  }
  return {std::move(arrays), std::move(unreadable)};
}

void save_npz(const std::filesystem::path& path, const registers& tensors) {
  using namespace detail;
  check_nothing_is_lost(path.string(), tensors);
  std::vector<any_tensor> kept_alive;
  std::vector<new_zip_entry> entries;
  for (const auto& [name, values] : tensors) {
    const dtype type = npy_type_for(values.dtype());
    const stored_array saved{kept_alive.emplace_back(values.converted(type)).layout()};
    entries.push_back({text(name, npy_suffix),
                       format_npy_header(type, values.shape()),
                       {saved.layout.data, saved.bytes()}});
  }
  write_zip(path.string(), entries);
}

}  // namespace weft
