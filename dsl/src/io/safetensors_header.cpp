// Parses the header event by event. A document tree would hide repeated names, and would cost
// many times the size of a hostile header before the first check.
#include "io/safetensors_header.hpp"

#include <weft/io/safetensors.hpp>

#include <utility>

// Boost.JSON is compiled into this file as boost::weft_json. So weft needs no Boost library at
// link time, and shares no symbol with a program's own copy of Boost.JSON, whatever its version.
#define BOOST_JSON_NO_LIB
#define BOOST_CONTAINER_NO_LIB
#define json weft_json
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>
#undef json

namespace weft::detail {
namespace {

namespace json = boost::weft_json;
using boost::system::error_code;

constexpr std::string_view metadata_key = "__metadata__";

constexpr std::pair<std::string_view, dtype> type_names[] = {
    {"BOOL", dtype::boolean}, {"I8", dtype::int8},       {"I16", dtype::int16},
    {"I32", dtype::int32},    {"I64", dtype::int64},     {"U8", dtype::uint8},
    {"U16", dtype::uint16},   {"U32", dtype::uint32},    {"U64", dtype::uint64},
    {"F16", dtype::float16},  {"BF16", dtype::bfloat16}, {"F32", dtype::float32},
    {"F64", dtype::float64}};

/// Builds entries from JSON events, and throws at the first that does not belong.
class entry_builder {
 public:
  explicit entry_builder(std::string_view who) : who_(who) {}

  void key(std::string name) {
    if (depth_ == in_header) {
      entry_ = {};
      entry_.name = std::move(name);
      offsets_ = {};
      seen_ = {};
    } else if (depth_ == in_entry && !in_metadata()) {
      field_ = static_cast<field>(std::ranges::find(field_names, name) - field_names.begin());
      if (field_ != unknown && std::exchange(seen_[field_], true)) refuse("repeats \"", name, "\"");
    }
  }

  void begin_object() {
    if (depth_ > in_header) other_value();
    ++depth_;
  }

  void end_object() {
    if (--depth_ == in_header && !in_metadata()) finish_entry();
  }

  void begin_array() {
    if (depth_ != in_entry || field_ == type_field) other_value();
    ++depth_;
  }

  void end_array() { --depth_; }

  void string(const std::string& value) {
    if (depth_ != in_entry || field_ != type_field || in_metadata()) return other_value();
    const auto* known = std::ranges::find(type_names, value, [](auto item) { return item.first; });
    if (known == std::end(type_names)) refuse("has the unsupported dtype ", in_quotes(value));
    entry_.type = known->second;
  }

  void integer(index_t value) {
    if (depth_ != in_list || value < 0 || ignoring()) return other_value();
    if (field_ == shape_field) {
      if (std::cmp_equal(entry_.shape.rank(), max_rank)) {
        refuse("has a rank above ", max_rank, ", the most that weft supports");
      }
      entry_.shape.push_back(value);
    } else {
      if (offsets_.rank() == 2) refuse_field();
      offsets_.push_back(value);
    }
  }

  /// A value that is right nowhere, and so passes only where nothing is read.
  void other_value() const {
    if (depth_ == outside) fail(who_, "its header is not a JSON object");
    if (ignoring()) return;
    if (depth_ == in_header) refuse("is not described by a JSON object");
    refuse_field();
  }

  std::vector<header_entry> take_entries() { return std::move(entries_); }

 private:
  enum level { outside, in_header, in_entry, in_list };
  enum field : std::size_t { type_field, shape_field, offsets_field, unknown };
  static constexpr std::array<std::string_view, unknown> field_names = {"dtype", "shape",
                                                                        "data_offsets"};

  bool in_metadata() const { return entry_.name == metadata_key; }
  bool ignoring() const { return in_metadata() || (depth_ >= in_entry && field_ == unknown); }

  void finish_entry() {
    for (const field each : {type_field, shape_field, offsets_field}) {
      if (!seen_[each]) refuse("has no \"", field_names[each], "\"");
    }
    field_ = offsets_field;
    if (offsets_.rank() != 2) refuse_field();
    entry_.begin = offsets_[0];
    entry_.end = offsets_[1];
    entries_.push_back(std::move(entry_));
  }

  [[noreturn]] void refuse_field() const {
    constexpr std::string_view forms[] = {"a string", "a list of whole numbers below 2^63",
                                          "two whole numbers below 2^63"};
    refuse("needs ", forms[field_], " as its \"", field_names[field_], "\"");
  }

  template <class... Pieces>
  [[noreturn]] void refuse(const Pieces&... pieces) const {
    fail(who_, "tensor ", in_quotes(entry_.name), " ", pieces...);
  }

  std::string_view who_;
  int depth_ = outside;
  field field_ = unknown;
  std::array<bool, unknown> seen_{};
  header_entry entry_;
  dims offsets_;
  std::vector<header_entry> entries_;
};

/// The handler that Boost.JSON's parser asks for. It joins strings that arrive in parts.
class event_handler {
  using piece = json::string_view;

 public:
  static constexpr std::size_t max_object_size = max_safetensors_header_bytes;
  static constexpr std::size_t max_array_size = max_safetensors_header_bytes;
  static constexpr std::size_t max_key_size = max_safetensors_header_bytes;
  static constexpr std::size_t max_string_size = max_safetensors_header_bytes;

  explicit event_handler(entry_builder* builder) : builder_(*builder) {}

  bool on_object_begin(error_code&) { return send(&entry_builder::begin_object); }
  bool on_object_end(std::size_t, error_code&) { return send(&entry_builder::end_object); }
  bool on_array_begin(error_code&) { return send(&entry_builder::begin_array); }
  bool on_array_end(std::size_t, error_code&) { return send(&entry_builder::end_array); }
  bool on_key_part(piece part, std::size_t, error_code&) { return keep(part); }
  bool on_key(piece last, std::size_t, error_code&) {
    return send(&entry_builder::key, joined(last));
  }
  bool on_string_part(piece part, std::size_t, error_code&) { return keep(part); }
  bool on_string(piece last, std::size_t, error_code&) {
    return send(&entry_builder::string, joined(last));
  }
  bool on_int64(index_t value, piece, error_code&) { return send(&entry_builder::integer, value); }
  bool on_uint64(std::uint64_t, piece, error_code&) { return send(&entry_builder::other_value); }
  bool on_double(double, piece, error_code&) { return send(&entry_builder::other_value); }
  bool on_bool(bool, error_code&) { return send(&entry_builder::other_value); }
  bool on_null(error_code&) { return send(&entry_builder::other_value); }
  static bool on_document_begin(error_code&) { return true; }
  static bool on_document_end(error_code&) { return true; }
  static bool on_number_part(piece, error_code&) { return true; }
  static bool on_comment_part(piece, error_code&) { return true; }
  static bool on_comment(piece, error_code&) { return true; }

 private:
  template <class Event, class... Values>
  bool send(Event event, Values... values) {
    (builder_.*event)(std::move(values)...);
    return true;
  }

  bool keep(piece part) {
    parts_.append(part.data(), part.size());
    return true;
  }

  std::string joined(piece last) {
    keep(last);
    return std::exchange(parts_, {});
  }

  entry_builder& builder_;
  std::string parts_;
};

/// Feeds `source` to `builder`, and returns what is wrong with it as JSON.
error_code parse_json(std::string_view source, entry_builder& builder) {
  json::parse_options options;
  options.max_depth = max_safetensors_header_depth;
  json::basic_parser<event_handler> parser(options, &builder);
  error_code problem;
  const std::size_t used = parser.write_some(false, source.data(), source.size(), problem);
  if (!problem && used < source.size()) problem = json::error::extra_data;
  return problem;
}

std::string format_name(std::string_view who, const std::string& name) {
  if (name == metadata_key) fail(who, "the format reserves the name ", in_quotes(name));
  std::string quoted = json::serialize(json::string_view(name.data(), name.size()));
  // The serializer passes any byte through, while the parser checks the encoding.
  entry_builder unused(who);
  if (parse_json(text("{\"", metadata_key, "\":", quoted, "}"), unused)) {
    fail(who, "the name ", in_quotes(name), " is not valid UTF-8");
  }
  return quoted;
}

}  // namespace

std::vector<header_entry> parse_safetensors_header(std::string_view who, std::string_view json) {
  entry_builder builder(who);
  const error_code problem = parse_json(json, builder);
  if (problem == json::error::too_deep) {
    fail(who, "its header nests deeper than the limit of ", max_safetensors_header_depth);
  }
  if (problem) fail(who, "its header is not valid JSON: ", problem.message());
  return builder.take_entries();
}

std::string format_safetensors_header(std::string_view who, std::span<const header_entry> entries) {
  std::string members;
  for (const header_entry& entry : entries) {
    const auto* type =
        std::ranges::find(type_names, entry.type, [](auto item) { return item.second; });
    members += text(members.empty() ? "" : ",", format_name(who, entry.name), R"(:{"dtype":")",
                    type->first, R"(","shape":)", entry.shape, R"(,"data_offsets":[)", entry.begin,
                    ",", entry.end, "]}");
  }
  return text("{", members, "}");
}

}  // namespace weft::detail
