// Reads and writes the start of a .npy file: a magic string, a version, a length and a Python dict.
#include "io/npy_header.hpp"

#include "io/file.hpp"

#include <charconv>
#include <optional>
#include <utility>

namespace weft::detail {
namespace {

constexpr std::size_t version_bytes = 2;

/// The format pads the header so that the elements start on such a boundary.
constexpr index_t data_alignment = 64;

constexpr std::pair<std::string_view, dtype> type_codes[] = {
    {"b1", dtype::boolean}, {"i1", dtype::int8},    {"i2", dtype::int16},   {"i4", dtype::int32},
    {"i8", dtype::int64},   {"u1", dtype::uint8},   {"u2", dtype::uint16},  {"u4", dtype::uint32},
    {"u8", dtype::uint64},  {"f2", dtype::float16}, {"f4", dtype::float32}, {"f8", dtype::float64}};

/// NumPy's other spellings: letters and names, between spaces. C's types
/// have this machine's sizes, as they do in NumPy.
constexpr std::pair<std::string_view, dtype> type_aliases[] = {
    {"? bool bool_", dtype::boolean},
    {"b int8 byte", dtype::int8},
    {"B uint8 ubyte", dtype::uint8},
    {"h int16 short", dtype::int16},
    {"H uint16 ushort", dtype::uint16},
    {"i int32 intc", dtype::int32},
    {"I uint32 uintc", dtype::uint32},
    {"q int64 longlong", dtype::int64},
    {"Q uint64 ulonglong", dtype::uint64},
    {"l long", dtype_of<long>},
    {"L ulong", dtype_of<unsigned long>},
    {"n p int int_ intp", dtype_of<std::intptr_t>},
    {"N P uint uintp", dtype_of<std::uintptr_t>},
    {"e float16 half", dtype::float16},
    {"f float32 single", dtype::float32},
    {"d float64 double float", dtype::float64}};

template <class... Pieces>
[[noreturn]] void fail_unsupported(std::string_view who, const Pieces&... pieces) {
  throw unsupported_npy(text(who, ": ", pieces...));
}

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
        if (accept("[")) fail_unsupported(who_, "holds structured records, which weft cannot load");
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
        fail_unsupported(who_, "has a rank above ", max_rank, ", the most that weft supports");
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
    accept("u");  // Python 2 marked its Unicode strings.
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

/// Takes everything before the elements, and returns the header's text.
std::string_view take_header(std::string_view who, const byte_source& source) {
  const auto take = [&](std::size_t count) {
    const std::span<const std::byte> bytes = source(count);
    if (bytes.size() < count) fail(who, "is cut short inside its header");
    return bytes;
  };
  const std::string_view start = as_text(source(npy_magic.size()));
  if (start.empty()) fail_unsupported(who, "is empty");
  if (start.starts_with("PK")) {
    fail_unsupported(who, "is a zip archive, not a .npy file; load_npz reads .npz");
  }
  if (!npy_magic.starts_with(start)) fail_unsupported(who, "is not a .npy file");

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

std::optional<dtype> type_spelt(std::string_view code) {
  for (const auto& [known, type] : type_codes) {
    if (code == known) return type;
  }
  if (code.find(' ') != std::string_view::npos) return std::nullopt;
  for (const auto& [known, type] : type_aliases) {
    if (text(" ", known, " ").find(text(" ", code, " ")) != std::string::npos) return type;
  }
  return std::nullopt;
}

// The file does not say whose long double it holds. Like NumPy, assume this machine's.
bool spells_long_double(std::string_view code) {
  return code == "g" || code == "longdouble" || code == text("f", sizeof(long double)) ||
         code == text("float", 8 * sizeof(long double));
}

/// An array with the element type and byte order that `descr` names, and no shape yet.
stored_array decode_type(std::string_view who, std::string_view descr) {
  stored_array array;
  array.swapped = descr.starts_with('>');
  const std::string_view code = descr.substr(descr.find_first_of("<>=|") == 0 ? 1 : 0);
  if (const std::optional<dtype> type = type_spelt(code)) {
    array.layout.type = *type;
  } else if (code == "V2") {
    array.layout.type = dtype::bfloat16;
  } else if (spells_long_double(code)) {
    array.layout.type = dtype::float64;
    array.long_double = true;
  } else {
    fail_unsupported(who, "holds ", describe_kind(code), " (", in_quotes(descr),
                     "), which weft cannot load");
  }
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

}  // namespace

stored_array take_npy_header(std::string_view who, const byte_source& source) {
  const header fields = header_parser(who, take_header(who, source)).parse();
  stored_array array = decode_type(who, fields.descr);
  checked_volume(who, fields.shape);
  array.layout.shape = fields.shape;
  array.layout.strides = byte_strides(fields, array.element_size());
  return array;
}

void check_npy_data(std::string_view who, const stored_array& array, std::uint64_t data_bytes) {
  if (data_bytes == array.bytes()) return;
  fail(who, data_bytes < array.bytes() ? "is cut short" : "is too long", ": shape ",
       array.layout.shape, " needs ", array.bytes(), " bytes of data, but ", data_bytes,
       " follow the header");
}

std::string explain_untyped(std::string_view who, std::string_view remedy) {
  return text(who, ": holds pairs of bytes of no stated type (\"V2\"), which is how ml_dtypes ",
              "saves bfloat16; if that is what they are, use ", remedy);
}

std::string format_npy_header(dtype type, const dims& shape) {
  const auto* code = std::ranges::find(type_codes, type, [](auto entry) { return entry.second; });
  std::string extents;
  for (const index_t extent : shape) extents += text(extents.empty() ? "" : ", ", extent);
  std::string dict =
      text("{'descr': '", size_of(type) == 1 ? "|" : "<", code->first,
           "', 'fortran_order': False, 'shape': (", extents, shape.rank() == 1 ? "," : "", "), }");

  constexpr std::size_t length_bytes = 2;
  const auto used =
      static_cast<index_t>(npy_magic.size() + version_bytes + length_bytes + dict.size());
  dict.append(static_cast<std::size_t>(round_up(used + 1, data_alignment) - used), ' ');
  dict.back() = '\n';
  return text(npy_magic, std::string{1, 0}, little_endian_bytes(dict.size(), length_bytes), dict);
}

}  // namespace weft::detail
