// Shares the bytes of a safetensors entry, or decodes them piece by piece.
#include "io/safetensors_tensor.hpp"

#include <cmath>
#include <cstring>

namespace weft::detail {
namespace {

/// How much of a file is resident beside the copy that is being made of it.
constexpr std::size_t piece_bytes = std::size_t{2} << 20;

using decoder = void (*)(std::span<const std::byte> from, std::byte* to);

void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  std::memcpy(to, from.data(), from.size());
}

void decode_bools(std::span<const std::byte> from, std::byte* to) {
  std::ranges::transform(from, to, [](std::byte each) { return std::byte{each != std::byte{0}}; });
}

/// Four bits of exponent with a bias of 7, and three of fraction. It has no infinity.
float16 from_e4m3(unsigned bits) {
  const int exponent = static_cast<int>(bits >> 3 & 15);
  const unsigned significand = (bits & 7) + (exponent == 0 ? 0 : 8);
  const double magnitude =
      (bits & 127) == 127 ? std::nan("") : std::ldexp(significand, std::max(exponent, 1) - 7 - 3);
  return static_cast<float16>(bits < 128 ? magnitude : -magnitude);
}

/// The upper half of a float16.
float16 from_e5m2(unsigned bits) {
  return std::bit_cast<float16>(static_cast<std::uint16_t>(bits << 8));
}

template <float16 (*Value)(unsigned)>
void decode_float8(std::span<const std::byte> from, std::byte* to) {
  static const auto table = [] {
    std::array<float16, 256> values;
    for (unsigned bits = 0; bits < values.size(); ++bits) values[bits] = Value(bits);
    return values;
  }();
  std::ranges::transform(from, reinterpret_cast<float16*>(to),
                         [](std::byte each) { return table[std::to_integer<unsigned>(each)]; });
}

struct element_format {
  std::string_view name;
  dtype type;
  decoder decode = copy_bytes;
  index_t stored_size = size_of(type);
};

/// A type is written in the first format that has it.
constexpr element_format element_formats[] = {
    {"BOOL", dtype::boolean, decode_bools},
    {"I8", dtype::int8},
    {"I16", dtype::int16},
    {"I32", dtype::int32},
    {"I64", dtype::int64},
    {"U8", dtype::uint8},
    {"U16", dtype::uint16},
    {"U32", dtype::uint32},
    {"U64", dtype::uint64},
    {"F16", dtype::float16},
    {"BF16", dtype::bfloat16},
    {"F32", dtype::float32},
    {"F64", dtype::float64},
    {"F8_E4M3", dtype::float16, decode_float8<from_e4m3>, 1},
    {"F8_E5M2", dtype::float16, decode_float8<from_e5m2>, 1}};

const element_format* format_of(const header_entry& entry) {
  return std::ranges::find(element_formats, entry.type, &element_format::name);
}

void decode_and_evict(const element_format& format, const mapped_file& source, std::byte* to) {
  for (std::span<const std::byte> rest = source.bytes; !rest.empty();) {
    const std::span<const std::byte> piece = rest.first(std::min(rest.size(), piece_bytes));
    format.decode(piece, to);
    to += std::ssize(piece) / format.stored_size * size_of(format.type);
    rest = rest.subspan(piece.size());
    source.evict(piece);
  }
}

}  // namespace

std::string safetensors_name(dtype type) {
  return std::string(std::ranges::find(element_formats, type, &element_format::type)->name);
}

std::optional<std::string> why_unreadable(const header_entry& entry) {
  if (format_of(entry) == std::end(element_formats)) {
    return text("has the unsupported dtype ", in_quotes(entry.type));
  }
  if (entry.rank_is_too_high) {
    return text("has a rank above ", max_rank, ", the most that weft supports");
  }
  return std::nullopt;
}

any_tensor tensor_in(std::string_view who, const header_entry& entry, const mapped_file& source) {
  const element_format& format = *format_of(entry);
  const index_t needed = checked_volume(who, entry.shape) * format.stored_size;
  if (needed != std::ssize(source.bytes)) {
    fail(who, entry.type, " of shape ", entry.shape, " needs ", needed, " bytes, but offsets [",
         entry.begin, ", ", entry.end, "] give ", source.bytes.size());
  }
  const stored_array in_place{
      {source.bytes.data(), format.type, entry.shape, dense_strides(entry.shape)}, source.owner};
  if (format.decode == copy_bytes && is_plain(in_place)) return any_tensor(in_place);
  return any_tensor(deferred_array{format.type, entry.shape, [&format, source](std::byte* to) {
                                     decode_and_evict(format, source, to);
                                   }});
}

}  // namespace weft::detail
