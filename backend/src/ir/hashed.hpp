// Finds earlier parts of a graph in constant time, so that building one stays linear.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <unordered_map>

namespace weft::detail {

template <class T>
class hashed {
 public:
  explicit hashed(std::pmr::memory_resource* arena) : items_(arena) {}

  void add(std::uint64_t key, T item) { items_.emplace(key, item); }

  /// An item with this key that `matches`, or null.
  const T* find(std::uint64_t key, const auto& matches) const {
    for (auto [next, end] = items_.equal_range(key); next != end; ++next) {
      if (matches(next->second)) return &next->second;
    }
    return nullptr;
  }

 private:
  std::pmr::unordered_multimap<std::uint64_t, T> items_;
};

inline std::uint64_t key_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

/// A key for a list of operands or ports.
std::uint64_t key_of_reads(const auto& reads) {
  constexpr std::uint64_t prime = 1'000'003;
  std::uint64_t key = 0;
  for (const auto& each : reads) {
    key = key * prime + static_cast<std::uint64_t>(each.value);
    for (const auto offset : each.offset) key = key * prime + static_cast<std::uint64_t>(offset);
  }
  return key;
}

}  // namespace weft::detail
