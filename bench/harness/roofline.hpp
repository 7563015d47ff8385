// The least time that this machine could take over a given amount of work.
#pragma once

#include "harness/suite.hpp"

#include <algorithm>
#include <iterator>
#include <map>

namespace bench {

struct roofline {
  double float_flops = 0;              ///< Per second
  std::map<double, double> bandwidth;  ///< Bytes per second, by the bytes swept

  /// Work that fits a cache is held to that cache's bandwidth.
  double seconds(const cost& work, int element_bytes) const {
    const auto larger = bandwidth.upper_bound(work.bytes);
    const double rate = (larger == bandwidth.begin() ? larger : std::prev(larger))->second;
    const double flops = float_flops * sizeof(float) / element_bytes;
    return std::max(work.flops / flops, work.bytes / rate);
  }
};

}  // namespace bench
