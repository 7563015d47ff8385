// What the fuzzers of the file readers share.
#pragma once

#include <weft/tensor/any_tensor.hpp>

#include <cstdlib>
#include <span>
#include <string>
#include <vector>

namespace weft::fuzz {

/// Reads every element, so that the sanitizers see a layout that leaves the file.
inline void read_all(const detail::stored_array& stored) {
  const any_tensor values(stored);
  for (const dtype type : {dtype::boolean, dtype::float16, dtype::float32, dtype::int32}) {
    if (values.converted(type).size() != values.size()) std::abort();
  }
}

/// Runs `read` on a block of exactly the file's size. The one acceptable failure is a
/// `weft::error` of modest length.
template <class Read>
void try_file(std::string_view file, Read read) {
  constexpr std::size_t longest_message = 1000;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(file));
  const std::vector<std::byte> block(bytes.begin(), bytes.end());
  try {
    read(block);
  } catch (const error& refusal) {
    if (std::string_view(refusal.what()).size() > longest_message) std::abort();
  }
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
