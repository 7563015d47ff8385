// Memory that a pass will need soon. A product leaves the memory system idle, so it fetches this
// while it multiplies, and the stages around it then find their data in cache.
#pragma once

#include <weft/element.hpp>

#include <algorithm>
#include <array>

namespace weft::detail {

class lookahead {
 public:
  static constexpr std::size_t capacity = 4;

  struct stretch {
    const std::byte* data = nullptr;
    index_t bytes = 0;
  };

  /// Starts a tile whose products take about `multiply_adds`.
  void reset(double multiply_adds) {
    count_ = next_ = 0;
    bytes_per_multiply_add_ = 0;
    work_ = multiply_adds;
  }

  void add(const stretch& wanted) {
    wanted_[count_++] = wanted;
    // A little fast, because a share never spans two stretches.
    bytes_per_multiply_add_ += 1.1 * static_cast<double>(wanted.bytes) / work_;
  }

  /// The share of so much work; empty when all has been fetched.
  stretch take(index_t multiply_adds) {
    if (next_ == count_) return {};
    stretch& rest = wanted_[next_];
    const double share = static_cast<double>(multiply_adds) * bytes_per_multiply_add_;
    const stretch taken{rest.data, std::min(static_cast<index_t>(share) + 1, rest.bytes)};
    rest = {rest.data + taken.bytes, rest.bytes - taken.bytes};
    if (rest.bytes == 0) ++next_;
    return taken;
  }

 private:
  std::array<stretch, capacity> wanted_;
  std::size_t count_ = 0;
  std::size_t next_ = 0;
  double work_ = 1;
  double bytes_per_multiply_add_ = 0;
};

}  // namespace weft::detail
