// Facts about the machine, read once.
#pragma once

#include <weft/element.hpp>

#include <filesystem>

namespace weft::detail {

/// Bytes of data cache for one core.
struct cache_sizes {
  index_t level1;
  index_t level2;
};

const cache_sizes& caches();

/// The CPUs that this process may keep busy.
int available_cpus();

/// `cpus`, reduced to the tightest quota on `group` or a control group above it, up to `root`.
int within_quota(int cpus, const std::filesystem::path& root, std::filesystem::path group);

}  // namespace weft::detail
