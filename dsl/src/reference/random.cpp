// The definition of the random numbers, one at a time.
#include <weft/reference/definitions.hpp>

#include <cmath>
#include <numbers>

namespace weft::detail::plain {
namespace {

std::uint32_t low_word(std::uint64_t bits) { return static_cast<std::uint32_t>(bits); }
std::uint32_t high_word(std::uint64_t bits) { return low_word(bits >> 32); }

/// A float takes the top 24 bits of one word of the stream, and a double the top 53 of two.
double uniform_at(std::uint64_t position, dtype type, std::uint64_t key) {
  const std::uint64_t word = type == dtype::float32 ? position : 2 * position;
  const philox_block block = philox({low_word(word / 4), high_word(word / 4), 0, 0}, key);
  if (type == dtype::float32) return (block[word % 4] >> 8) * 0x1p-24;
  return static_cast<double>((std::uint64_t{block[word % 4 + 1]} << 32 | block[word % 4]) >> 11) *
         0x1p-53;
}

}  // namespace

philox_block philox(philox_block counter, std::uint64_t key) {
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t left = counter[0] * std::uint64_t{0xD2511F53},
                        right = counter[2] * std::uint64_t{0xCD9E8D57};
    counter = {
        high_word(right) ^ counter[1] ^ (low_word(key) + round * 0x9E3779B9), low_word(right),
        high_word(left) ^ counter[3] ^ (high_word(key) + round * 0xBB67AE85), low_word(left)};
  }
  return counter;
}

array drawn(distribution kind, const outcome& result, std::uint64_t key) {
  std::uint64_t next = 0;
  return tabulate(result.shape, [&](const indices&) {
    const std::uint64_t position = next++, even = position / 2 * 2;
    if (kind == distribution::uniform) return uniform_at(position, result.type, key);
    const double radius = std::sqrt(-2 * std::log(1 - uniform_at(even, result.type, key)));
    const double angle = 2 * std::numbers::pi * uniform_at(even + 1, result.type, key);
    return radius * (position == even ? std::cos(angle) : std::sin(angle));
  });
}

}  // namespace weft::detail::plain
