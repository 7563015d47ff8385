// Parses the header event by event. A document tree would hide repeated names, and would cost
// many times the size of a hostile header before the first check.
#include "io/safetensors_header.hpp"

#include "io/json.hpp"

#include <weft/tensor/stored_array.hpp>

#include <optional>
#include <utility>

namespace weft::detail {
namespace {

using boost::system::error_code;

constexpr std::string_view metadata_key = "__metadata__";

/// Builds entries from JSON events, and throws at the first that does not belong.
class entry_builder {
 public:
  explicit entry_builder(std::string_view who) : who_(who) {}

  void key(std::string name) {
    if (depth_ == in_header) {
      entry_ = {};
      metadata_name_.reset();
      entry_.name = std::move(name);
      offsets_ = {};
      seen_ = {};
    } else if (depth_ == in_entry && in_metadata()) {
      metadata_name_ = std::move(name);
    } else if (depth_ == in_entry) {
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

  void string(std::string value) {
    if (depth_ == in_entry && in_metadata()) {
      // Without a name, the string is an item of a list.
      if (metadata_name_) header_.metadata[*std::exchange(metadata_name_, {})] = std::move(value);
    } else if (depth_ == in_entry && field_ == type_field) {
      entry_.type = std::move(value);
    } else {
      other_value();
    }
  }

  void integer(index_t value) {
    if (depth_ != in_list || value < 0 || ignoring()) return other_value();
    if (field_ == shape_field) {
      entry_.rank_is_too_high = std::cmp_equal(entry_.shape.rank(), max_rank);
      if (!entry_.rank_is_too_high) entry_.shape.push_back(value);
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

  safetensors_header take_header() { return std::move(header_); }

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
    header_.entries.push_back(std::move(entry_));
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
  std::optional<std::string> metadata_name_;
  safetensors_header header_;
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

std::string format_string(std::string_view who, const std::string& value) {
  std::string quoted = json::serialize(json::string_view(value.data(), value.size()));
  // The serializer passes any byte through, while the parser checks the encoding.
  entry_builder unused(who);
  if (parse_json(text("{\"", metadata_key, "\":", quoted, "}"), unused)) {
    fail(who, in_quotes(value), " is not valid UTF-8");
  }
  return quoted;
}

void add_member(std::string& members, std::string_view name, std::string_view value) {
  members += text(members.empty() ? "" : ",", name, ":", value);
}

}  // namespace

safetensors_header parse_safetensors_header(std::string_view who, std::string_view source) {
  entry_builder builder(who);
  const error_code problem = parse_json(source, builder);
  if (problem == json::error::too_deep) {
    fail(who, "its header nests deeper than the limit of ", max_safetensors_header_depth);
  }
  if (problem) fail(who, "its header is not valid JSON: ", problem.message());
  return builder.take_header();
}

std::string format_safetensors_header(std::string_view who, const safetensors_header& header) {
  std::string metadata;
  for (const auto& [name, value] : header.metadata) {
    add_member(metadata, format_string(who, name), format_string(who, value));
  }
  std::string members;
  if (!metadata.empty()) members = text("\"", metadata_key, "\":{", metadata, "}");
  for (const header_entry& entry : header.entries) {
    if (entry.name == metadata_key) {
      fail(who, "the format reserves the name ", in_quotes(entry.name));
    }
    add_member(members, format_string(who, entry.name),
               text(R"({"dtype":")", entry.type, R"(","shape":)", entry.shape,
                    R"(,"data_offsets":[)", entry.begin, ",", entry.end, "]}"));
  }
  return text("{", members, "}");
}

}  // namespace weft::detail
