// What the fuzzers of the file readers share.
#pragma once

#include <weft/tensor/registers.hpp>

#include <cstdlib>
#include <span>
#include <string>
#include <vector>

namespace weft::fuzz {

/// Reads every element, so that the sanitizers see a layout that leaves the file.
inline void read_all(const any_tensor& values) {
  for (const dtype type : {dtype::boolean, dtype::float16, dtype::float32, dtype::int32}) {
    if (values.converted(type).size() != values.size()) std::abort();
  }
}

inline void read_all(std::span<const registers::value_type> entries) {
  for (const auto& [name, values] : entries) read_all(values);
}

/// The one acceptable failure is a `weft::error` of modest length.
template <class Read>
void try_reading(Read read) {
  constexpr std::size_t longest_message = 1000;
  try {
    read();
  } catch (const error& refusal) {
    if (std::string_view(refusal.what()).size() > longest_message) std::abort();
  }
}

/// Runs `read` on a block of exactly the file's size.
template <class Read>
void try_file(std::string_view file, Read read) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(file));
  const std::vector<std::byte> block(bytes.begin(), bytes.end());
  try_reading([&] { read(block); });
}

/// Tries the input as a file. Few mutations keep a header's length right, so it also takes the
/// first line as a header, and puts `prefix` and the right length before it.
template <class Length, class Read>
void try_input(std::span<const std::uint8_t> input, std::string_view prefix, Read read) {
  const std::string text(input.begin(), input.end());
  try_file(text, read);
  const auto length = static_cast<Length>(text.find('\n') + 1);
  const std::string_view length_bytes(reinterpret_cast<const char*>(&length), sizeof length);
  try_file(detail::text(prefix, length_bytes, text), read);
}

}  // namespace weft::fuzz
