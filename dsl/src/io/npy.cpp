// Reads and writes .npy: a magic string, a version, a length, a Python dict, then the elements.
#include <weft/io/npy.hpp>

#include "io/file.hpp"

#include <charconv>
#include <optional>
#include <utility>

namespace weft::detail {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t version_bytes = 2;

/// The format pads the header so that the elements start on such a boundary.
constexpr index_t data_alignment = 64;

constexpr std::pair<std::string_view, dtype> type_codes[] = {
    {"b1", dtype::boolean}, {"i1", dtype::int8},    {"i2", dtype::int16},   {"i4", dtype::int32},
    {"i8", dtype::int64},   {"u1", dtype::uint8},   {"u2", dtype::uint16},  {"u4", dtype::uint32},
    {"u8", dtype::uint64},  {"f2", dtype::float16}, {"f4", dtype::float32}, {"f8", dtype::float64}};

struct header {
  std::string_view descr;
  bool fortran_order;
  dims shape;
};

/// Reads as much of Python's literal syntax as a header of plain numbers can use.
class header_parser {
 public:
  header_parser(std::string_view who, std::string_view text) : who_(who), rest_(text) {}

  header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<dims> shape;
    list("{", "}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !descr) {
        if (accept("[")) fail(who_, "holds structured records, which weft cannot load");
        descr = string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = boolean();
      } else if (key == "shape" && !shape) {
        shape = extents();
      } else {
        fail(who_, "damaged header: unknown or repeated key ", in_quotes(key));
      }
    });
    skip_space();
    if (!rest_.empty()) expected("nothing more");
    if (!descr) fail(who_, "damaged header: no 'descr'");
    if (!fortran_order) fail(who_, "damaged header: no 'fortran_order'");
    if (!shape) fail(who_, "damaged header: no 'shape'");
    return {*descr, *fortran_order, *shape};
  }

 private:
  template <class Item>
  void list(std::string_view open, std::string_view close, Item item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  dims extents() {
    dims shape;
    list("(", ")", [&] {
      shape.push_back(integer());
      if (std::cmp_greater(shape.rank(), max_rank)) {
        fail(who_, "has a rank above ", max_rank, ", the most that weft supports");
      }
    });
    return shape;
  }

  index_t integer() {
    skip_space();
    index_t value = 0;
    const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (problem == std::errc::result_out_of_range) fail(who_, "its shape has too many elements");
    if (problem != std::errc{}) expected("an extent");
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2 marked its long integers.
    return value;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (accept("False")) return false;
    expected("True or False");
  }

  std::string_view string() {
    if (!accept("'") && !accept("\"")) expected("a string");
    const std::size_t end = rest_.find_first_of("'\"");
    if (end == std::string_view::npos) expected("a closing quote");
    const std::string_view value = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return value;
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(in_quotes(token));
  }

  [[noreturn]] void expected(std::string_view what) const {
    constexpr std::size_t context = 16;
    fail(who_, "damaged header: expected ", what, " at ", in_quotes(rest_.substr(0, context)));
  }

  std::string_view who_;
  std::string_view rest_;
};

/// Removes everything before the elements from `file`, and returns the header's text.
std::string_view take_header(std::string_view who, std::span<const std::byte>& file) {
  const auto take = [&](std::size_t count) {
    if (file.size() < count) fail(who, "is cut short inside its header");
    return std::exchange(file, file.subspan(count)).first(count);
  };
  if (file.empty()) fail(who, "is empty");
  if (as_text(file).starts_with("PK")) fail(who, "is a zip archive such as .npz, not a .npy file");
  if (!magic.starts_with(as_text(file).substr(0, magic.size()))) fail(who, "is not a .npy file");
  take(magic.size());

  const std::span<const std::byte> version = take(version_bytes);
  const auto major = std::to_integer<int>(version[0]);
  const auto minor = std::to_integer<int>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail(who, "has .npy version ", major, ".", minor, "; weft reads 1.0, 2.0 and 3.0");
  }
  const std::uint64_t length = read_little_endian(take(major == 1 ? 2 : 4));
  if (length > max_npy_header_bytes) {
    fail(who, "its header of ", length, " bytes is over the limit of ", max_npy_header_bytes);
  }
  return as_text(take(length));
}

std::string_view describe_kind(std::string_view code) {
  switch (code.empty() ? '\0' : code.front()) {
    case 'c': return "complex numbers";
    case 'O': return "pickled Python objects";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    default: return "elements of an unsupported type";
  }
}

/// An array with the element type and byte order that `descr` names, and no shape yet.
stored_array decode_type(std::string_view who, std::string_view descr) {
  stored_array array;
  array.swapped = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
  for (const auto& [known, type] : type_codes) {
    array.layout.type = type;
    if (code == known) return array;
  }
  // The file does not say whose long double it holds. Like NumPy, assume this machine's.
  if (code != text("f", sizeof(long double))) {
    fail(who, "holds ", describe_kind(code), " (", in_quotes(descr), "), which weft cannot load");
  }
  array.layout.type = dtype::float64;
  array.long_double = true;
  return array;
}

dims byte_strides(const header& fields, index_t element_size) {
  dims strides = fields.shape;
  if (fields.fortran_order) std::reverse(strides.begin(), strides.end());
  strides = dense_strides(strides, element_size);
  if (fields.fortran_order) std::reverse(strides.begin(), strides.end());
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if (fields.shape[axis] <= 1) strides[axis] = 0;
  }
  return strides;
}

std::string format_header(dtype type, const dims& shape) {
  const auto* code = std::ranges::find(type_codes, type, [](auto entry) { return entry.second; });
  std::string extents;
  for (const index_t extent : shape) extents += text(extents.empty() ? "" : ", ", extent);
  std::string dict =
      text("{'descr': '", size_of(type) == 1 ? "|" : "<", code->first,
           "', 'fortran_order': False, 'shape': (", extents, shape.rank() == 1 ? "," : "", "), }");

  constexpr std::size_t length_bytes = 2;
  const auto used = static_cast<index_t>(magic.size() + version_bytes + length_bytes + dict.size());
  dict.append(static_cast<std::size_t>(round_up(used + 1, data_alignment) - used), ' ');
  dict.back() = '\n';
  return text(magic, std::string{1, 0}, little_endian_bytes(dict.size(), length_bytes), dict);
}

}  // namespace

stored_array parse_npy(std::string_view who, std::span<const std::byte> file) {
  const header fields = header_parser(who, take_header(who, file)).parse();
  stored_array array = decode_type(who, fields.descr);
  const auto needed =
      static_cast<std::size_t>(checked_volume(who, fields.shape) * array.element_size());
  if (file.size() < needed) {
    fail(who, "is cut short: shape ", fields.shape, " needs ", needed, " bytes of data, but ",
         file.size(), " follow the header");
  }
  // Saving twice to one open file appends a second array. Any other surplus means a wrong header.
  if (file.size() > needed && !as_text(file.subspan(needed)).starts_with(magic)) {
    fail(who, "is too long: shape ", fields.shape, " needs ", needed, " bytes of data, but ",
         file.size(), " follow the header");
  }
  array.layout.data = const_cast<std::byte*>(file.data());
  array.layout.shape = fields.shape;
  array.layout.strides = byte_strides(fields, array.element_size());
  return array;
}

stored_array open_npy(const std::string& path) {
  const mapped_file file = map_file(path);
  stored_array array = parse_npy(path, file.bytes);
  array.owner = file.owner;
  return array;
}

void write_npy(const std::string& path, const array_ref& array) {
  const dtype type = array.type == dtype::bfloat16 ? dtype::float32 : array.type;
  replacement_file file(path);
  file.write(format_header(type, array.shape));
  file.write({array}, type);
  file.commit();
}

}  // namespace weft::detail
