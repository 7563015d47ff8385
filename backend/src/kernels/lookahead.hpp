// Memory that a pass will need soon. A product or a costly loop leaves the memory system idle, so
// it fetches this as it computes, and the other stages then find their data in cache.
#pragma once

#include <weft/backend/abi/loop.hpp>

#include <algorithm>
#include <array>

namespace weft::detail {

/// Work is counted in indices of the fetching stage's domain.
class lookahead {
 public:
  static constexpr std::size_t capacity = 4;

  struct stretch {
    const std::byte* data;
    index_t bytes;
  };

  /// Spreads the fetching over about so much work.
  explicit lookahead(double work) : work_(work) {}

  void add(const stretch& wanted) {
    wanted_[count_++] = wanted;
    // A little fast, because a share never spans two stretches.
    bytes_per_operation_ += 1.1 * static_cast<double>(wanted.bytes) / work_;
  }

  bool done() const { return next_ == count_; }

  /// The share of so much work, up to `most` bytes.
  stretch take(index_t work, index_t most) {
    stretch& rest = wanted_[next_];
    const double share = static_cast<double>(work) * bytes_per_operation_;
    const stretch taken{rest.data, std::min({static_cast<index_t>(share) + 1, rest.bytes, most})};
    rest = {rest.data + taken.bytes, rest.bytes - taken.bytes};
    if (rest.bytes == 0) ++next_;
    return taken;
  }

 private:
  std::array<stretch, capacity> wanted_;
  std::size_t count_ = 0;
  std::size_t next_ = 0;
  double work_;
  double bytes_per_operation_ = 0;
};

/// `count` prefetches, which are the share of so much work.
inline prefetch_run plan_prefetches(lookahead* ahead, index_t work, index_t count) {
  if (ahead == nullptr || ahead->done() || count == 0) return {};
  const auto [data, bytes] = ahead->take(work, count * 64);
  return {data, ceil_div(bytes, count)};
}

}  // namespace weft::detail
