// Facts about the machine that weft runs on.
#pragma once

#include <weft/element.hpp>

namespace weft::detail {

/// One core's share of each data cache, in bytes.
struct cache_sizes {
  index_t level1;
  index_t level2;
};

const cache_sizes& caches();

/// The CPUs that the process may use at all. It never changes, so results may depend on it.
int machine_cpus();

/// The CPUs' worth of time that the process's control groups grant it.
int quota_cpus();

/// The CPUs that the calling thread may run on now.
int affinity_cpus();

}  // namespace weft::detail
