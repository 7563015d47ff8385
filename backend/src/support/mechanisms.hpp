// Switches for what exists only for speed, so that the benchmarks can show what each one gains.
#pragma once

#include <array>
#include <atomic>
#include <string_view>

namespace weft::detail {

enum class mechanism {
  replay,            ///< Small plans repeat the kernel calls of their last run
  kept_plans,        ///< A small `eval` that is repeated takes its last plan
  product_prefetch,  ///< A product fetches what the rest of its pass will read
  loop_prefetch,     ///< So does a costly loop
  block_prefetch,    ///< A large product fetches its own a and c
  stream_prefetch,   ///< A product of few rows fetches the next rows of b
  copy_prefetch,     ///< A copy fetches rows that lie far apart
  column_prefetch,   ///< A statistic down columns fetches the next rows or windows
  window_prefetch,   ///< Pooling or a depthwise convolution fetches what it or its pass reads next
  transposed_product,  ///< A product of few rows packs them, rather than a transposed b
  kept_rows,           ///< A wide product packs a transposed or half a once, for all its columns
  dot_products,        ///< A product takes what its precision allows
  float_moments,       ///< Norms of floats sum in float
  packed_moments,      ///< ... several short groups in a vector
  short_moments,       ///< ... four groups at a time
};

inline constexpr std::array<std::string_view, 15> mechanism_names{
    "replay",          "kept_plans",    "product_prefetch", "loop_prefetch",   "block_prefetch",
    "stream_prefetch", "copy_prefetch", "column_prefetch",  "window_prefetch", "transposed_product",
    "kept_rows",       "dot_products",  "float_moments",    "packed_moments",  "short_moments"};

/// A bit for each mechanism. It must not change between preparing a plan and running it.
inline constinit std::atomic<unsigned> mechanisms_off = 0;

inline bool is_on(mechanism which) {
  return (mechanisms_off.load(std::memory_order_relaxed) >> static_cast<int>(which) & 1U) == 0;
}

}  // namespace weft::detail
