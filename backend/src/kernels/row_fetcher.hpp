// Prefetches rows in the order in which they lie in memory, for a kernel that reads several at
// once.
#pragma once

#include <weft/element.hpp>

namespace weft::detail {

/// Memory serves one stream faster than it serves the same rows side by side.
class row_fetcher {
 public:
  /// The stride and the length of a row are in bytes.
  row_fetcher(const void* first, index_t stride, index_t length)
      : row_(static_cast<const std::byte*>(first)), stride_(stride), length_(length) {}

  /// Brings so many more bytes into L2, in whole lines.
  [[gnu::always_inline]] void fetch(index_t bytes) {
    for (; bytes > 0; bytes -= 64) {
      __builtin_prefetch(row_ + done_, 0, 2);
      done_ += 64;
      if (done_ < length_) continue;
      done_ = 0;
      row_ += stride_;
    }
  }

 private:
  const std::byte* row_;
  index_t stride_;
  index_t length_;
  index_t done_ = 0;
};

}  // namespace weft::detail
