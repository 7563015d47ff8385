// Asks hwloc about caches and CPUs.
#include "support/machine.hpp"

#include "support/fork.hpp"
#include "support/quota.hpp"

#include <hwloc.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <new>

namespace weft::detail {
namespace {

struct machine {
  hwloc_topology_t topology;
  cache_sizes caches;
  int cpus;
  int quota;
};

/// A cache's size over the cores that share it. Some virtual machines describe no caches.
index_t share_of(hwloc_topology_t topology, hwloc_obj_type_t level, index_t usual) {
  const hwloc_obj_t cache = hwloc_get_obj_by_type(topology, level, 0);
  if (cache == nullptr || cache->attr->cache.size == 0) return usual;
  const int cores = hwloc_get_nbobjs_inside_cpuset_by_type(topology, cache->cpuset, HWLOC_OBJ_CORE);
  return static_cast<index_t>(cache->attr->cache.size) / std::max(cores, 1);
}

machine survey() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::bad_alloc();
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(topology) != 0) {
    hwloc_topology_destroy(topology);
    throw std::bad_alloc();
  }
  // Tiles are sized by L2, and have been tuned only within this range.
  const index_t level2 =
      std::clamp<index_t>(share_of(topology, HWLOC_OBJ_L2CACHE, 1 << 20), 256 << 10, 2 << 20);
  const int cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
  return {topology,
          {share_of(topology, HWLOC_OBJ_L1CACHE, 32 << 10), level2},
          cpus,
          cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup")};
}

/// Not a local static: a fork during its initialization would leave the child waiting for ever.
const machine& this_machine() {
  constinit static std::atomic<const machine*> known = nullptr;
  if (known.load(std::memory_order_acquire) == nullptr) {
    const std::scoped_lock lock(process_mutex());
    if (known == nullptr) known = new machine(survey());
  }
  return *known.load(std::memory_order_acquire);
}

}  // namespace

const cache_sizes& caches() { return this_machine().caches; }

int machine_cpus() { return std::min(this_machine().cpus, quota_cpus()); }

int quota_cpus() { return this_machine().quota; }

int affinity_cpus() {
  const std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)> allowed(hwloc_bitmap_alloc(),
                                                                              hwloc_bitmap_free);
  if (!allowed) throw std::bad_alloc();
  const bool has_affinity =
      hwloc_get_cpubind(this_machine().topology, allowed.get(), HWLOC_CPUBIND_THREAD) == 0;
  return has_affinity ? std::max(hwloc_bitmap_weight(allowed.get()), 1) : this_machine().cpus;
}

}  // namespace weft::detail
