// Checks a safetensors header against its file, and lays tensors out for writing.
#include "io/safetensors.hpp"

#include "io/safetensors_header.hpp"
#include "io/safetensors_tensor.hpp"

#include <utility>

namespace weft::detail {
namespace {

constexpr std::size_t length_bytes = 8;

/// Written elements start on a cache line, as those of a tensor do.
constexpr index_t header_multiple = 64;

/// Removes everything before the elements from `file`, and returns the header's text.
std::string_view take_json_header(std::string_view who, std::span<const std::byte>& file) {
  if (file.empty()) fail(who, "is empty");
  if (file.size() < length_bytes) fail(who, "is cut short inside its header");
  const std::uint64_t length = read_little_endian(file.first(length_bytes));
  if (length > max_safetensors_header_bytes) {
    // Most likely it is another kind of file, such as a web page or a Git LFS pointer.
    constexpr std::size_t shown = 32;
    fail(who, "is not a safetensors file, or its header of ", length,
         " bytes is over the limit of ", max_safetensors_header_bytes, "; it starts with ",
         in_quotes(as_text(file).substr(0, shown)));
  }
  file = file.subspan(length_bytes);
  if (file.size() < length) {
    fail(who, "is cut short inside its header: ", file.size(), " of ", length, " bytes are there");
  }
  return as_text(std::exchange(file, file.subspan(length)).first(length));
}

std::string describe(std::string_view who, const header_entry& entry) {
  return text(who, ": tensor ", in_quotes(entry.name));
}

void check_offsets(std::string_view tensor, const header_entry& entry, index_t data_bytes) {
  const dims offsets = std::array{entry.begin, entry.end};
  if (entry.begin > entry.end) fail(tensor, "offsets ", offsets, " run backwards");
  if (entry.end > data_bytes) {
    fail(tensor, "offsets ", offsets, " lie outside the file, which has ", data_bytes,
         " bytes of data and may be cut short");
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

safetensors_contents read_safetensors(std::string_view who, const mapped_file& file) {
  std::span<const std::byte> data = file.bytes;
  auto [entries, metadata] = parse_safetensors_header(who, take_json_header(who, data));
  file.evict(file.bytes.first(file.bytes.size() - data.size()));

  safetensors_contents contents{{}, {}, std::move(metadata)};
  for (const header_entry& entry : entries) {
    const std::string tensor = describe(who, entry);
    check_offsets(tensor, entry, std::ssize(data));
    if (const std::optional<std::string> cause = why_unreadable(entry)) {
      contents.unreadable[entry.name] = {text(tensor, " ", *cause)};
    } else {
      const mapped_file bytes = file.part({data.data() + entry.begin, data.data() + entry.end});
      contents.tensors.emplace_back(entry.name, tensor_in(tensor, entry, bytes));
    }
  }
  check_names_differ(who, entries);
  check_coverage(who, entries, std::ssize(data));
  return contents;
}

void write_safetensors(const std::string& path, const registers& tensors,
                       const std::map<std::string, std::string>& metadata) {
  // The format allows no padding between tensors. Widest first keeps them all aligned without it.
  std::vector<registers::value_type> ordered(tensors.begin(), tensors.end());
  std::ranges::sort(ordered, {}, [](const registers::value_type& entry) {
    return std::pair(-size_of(entry.second.dtype()), std::string_view(entry.first));
  });
  safetensors_header header{{}, metadata};
  index_t end = 0;
  for (const auto& [name, values] : ordered) {
    const index_t begin = std::exchange(end, end + values.size() * size_of(values.dtype()));
    header.entries.push_back({name, safetensors_name(values.dtype()), values.shape(), begin, end});
  }

  std::string padded = format_safetensors_header(path, header);
  const auto used = static_cast<index_t>(length_bytes + padded.size());
  padded.append(static_cast<std::size_t>(round_up(used, header_multiple) - used), ' ');
  if (padded.size() > max_safetensors_header_bytes) {
    fail(path, "its header of ", padded.size(), " bytes is over the limit of ",
         max_safetensors_header_bytes, " for safetensors");
  }

  replacement_file file(path);
  file.write(little_endian_bytes(padded.size(), length_bytes) + padded);
  for (const auto& [name, values] : ordered) file.write({values.layout()}, values.dtype());
  file.commit();
}

}  // namespace weft::detail
