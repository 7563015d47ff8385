// Checks a safetensors header against its file, and lays tensors out for writing.
#include <weft/io/safetensors.hpp>

#include "io/file.hpp"
#include "io/safetensors_header.hpp"

#include <utility>

namespace weft::detail {
namespace {

constexpr std::size_t length_bytes = 8;

/// Written elements start on a cache line, as those of a tensor do.
constexpr index_t header_multiple = 64;

void check_header_length(std::string_view who, std::uint64_t length) {
  if (length > max_safetensors_header_bytes) {
    fail(who, "its header of ", length, " bytes is over the limit of ",
         max_safetensors_header_bytes, " for safetensors");
  }
}

/// Removes everything before the elements from `file`, and returns the header's text.
std::string_view take_json_header(std::string_view who, std::span<const std::byte>& file) {
  if (file.empty()) fail(who, "is empty");
  if (file.size() < length_bytes) fail(who, "is cut short inside its header");
  const std::uint64_t length = read_little_endian(file.first(length_bytes));
  check_header_length(who, length);
  file = file.subspan(length_bytes);
  if (file.size() < length) {
    fail(who, "is cut short inside its header: ", file.size(), " of ", length, " bytes are there");
  }
  return as_text(std::exchange(file, file.subspan(length)).first(length));
}

void check_entry(std::string_view who, const header_entry& entry, index_t data_bytes) {
  const std::string tensor = text(who, ": tensor ", in_quotes(entry.name));
  const dims offsets = std::array{entry.begin, entry.end};
  if (entry.begin > entry.end) fail(tensor, "offsets ", offsets, " run backwards");
  if (entry.end > data_bytes) {
    fail(tensor, "offsets ", offsets, " lie outside the file, which has ", data_bytes,
         " bytes of data and may be cut short");
  }
  const index_t needed = checked_volume(tensor, entry.shape) * size_of(entry.type);
  if (needed != entry.end - entry.begin) {
    fail(tensor, name_of(entry.type), " of shape ", entry.shape, " needs ", needed,
         " bytes, but offsets ", offsets, " give ", entry.end - entry.begin);
  }
}

void check_names_differ(std::string_view who, std::span<const header_entry> entries) {
  std::vector<std::string_view> names;
  for (const header_entry& entry : entries) names.push_back(entry.name);
  std::ranges::sort(names);
  const auto repeated = std::ranges::adjacent_find(names);
  if (repeated != names.end()) fail(who, "tensor ", in_quotes(*repeated), " appears twice");
}

/// The format has every byte of data belong to exactly one tensor.
void check_coverage(std::string_view who, std::span<header_entry> entries, index_t data_bytes) {
  std::ranges::sort(entries, {}, [](const auto& item) { return std::pair(item.begin, item.end); });
  index_t covered = 0;
  const auto check_reaches = [&](index_t next) {
    if (covered < next) fail(who, "data bytes ", covered, " to ", next, " belong to no tensor");
  };
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].begin < covered) {
      fail(who, "tensors ", in_quotes(entries[i - 1].name), " and ", in_quotes(entries[i].name),
           " overlap");
    }
    check_reaches(entries[i].begin);
    covered = entries[i].end;
  }
  check_reaches(data_bytes);
}

}  // namespace

std::vector<named_array> parse_safetensors(std::string_view who, std::span<const std::byte> file) {
  std::vector<header_entry> entries = parse_safetensors_header(who, take_json_header(who, file));
  for (const header_entry& entry : entries) check_entry(who, entry, std::ssize(file));
  check_names_differ(who, entries);
  check_coverage(who, entries, std::ssize(file));

  std::vector<named_array> tensors;
  tensors.reserve(entries.size());
  for (header_entry& entry : entries) {
    const array_ref layout(file.data() + entry.begin, entry.type, entry.shape,
                           dense_strides(entry.shape));
    tensors.push_back({std::move(entry.name), {layout}});
  }
  return tensors;
}

std::vector<named_array> open_safetensors(const std::string& path) {
  const mapped_file file = map_file(path);
  std::vector<named_array> tensors = parse_safetensors(path, file.bytes);
  for (named_array& tensor : tensors) tensor.array.owner = file.owner;
  return tensors;
}

void write_safetensors(const std::string& path, std::vector<named_array> tensors) {
  // The format allows no padding between tensors. Widest first keeps them all aligned without it.
  std::ranges::sort(tensors, {}, [](const named_array& tensor) {
    return std::pair(-size_of(tensor.array.layout.type), std::string_view(tensor.name));
  });
  std::vector<header_entry> entries;
  for (const auto& [name, array] : tensors) {
    const array_ref& layout = array.layout;
    const index_t begin = entries.empty() ? 0 : entries.back().end;
    const index_t bytes = volume(layout.shape) * size_of(layout.type);
    entries.push_back({name, layout.type, layout.shape, begin, begin + bytes});
  }

  std::string header = format_safetensors_header(path, entries);
  const auto used = static_cast<index_t>(length_bytes + header.size());
  header.append(static_cast<std::size_t>(round_up(used, header_multiple) - used), ' ');
  check_header_length(path, header.size());

  replacement_file file(path);
  file.write(little_endian_bytes(header.size(), length_bytes) + header);
  for (const named_array& tensor : tensors) file.write(tensor.array, tensor.array.layout.type);
  file.commit();
}

}  // namespace weft::detail
