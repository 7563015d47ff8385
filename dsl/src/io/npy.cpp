// Reads and writes .npy files: a header, then the elements.
#include <weft/io/npy.hpp>

#include "io/file.hpp"
#include "io/npy_header.hpp"

#include <utility>

namespace weft::detail {

stored_array parse_npy(std::string_view who, std::span<const std::byte> file,
                       std::optional<dtype> wanted) {
  stored_array array = take_npy_header(who, [&](std::size_t count) {
    count = std::min(count, file.size());
    return std::exchange(file, file.subspan(count)).first(count);
  });
  if (array.layout.type == dtype::bfloat16 && wanted != dtype::bfloat16) {
    throw error(explain_untyped(who, "load_npy<bfloat16, Rank>"));
  }
  // Saving twice to one open file appends a second array. Any other surplus means a wrong header.
  const bool another_follows =
      file.size() > array.bytes() && as_text(file.subspan(array.bytes())).starts_with(npy_magic);
  if (!another_follows) check_npy_data(who, array, file.size());
  array.layout.data = const_cast<std::byte*>(file.data());
  return array;
}

stored_array open_npy(const std::string& path, std::optional<dtype> wanted) {
  const mapped_file file = map_file(path);
  stored_array array = parse_npy(path, file.bytes, wanted);
  array.owner = file.owner;
  return array;
}

void write_npy(const std::string& path, const array_ref& array) {
  const dtype type = npy_type_for(array.type);
  replacement_file file(path);
  file.write(format_npy_header(type, array.shape));
  file.write({array}, type);
  file.commit();
}

}  // namespace weft::detail
