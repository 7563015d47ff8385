// Aligned memory and reproducible data for the problems.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <vector>

namespace bench {

using index_t = std::int64_t;

constexpr std::uint64_t scramble(std::uint64_t bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 31)) * 0x9E3779B97F4A7C15U;
  return bits ^ (bits >> 29);
}

/// Values spread evenly over `center` ± `radius`. Each depends only on the seed and its index.
struct noise {
  index_t seed;
  double radius = 1;
  double center = 0;

  constexpr double operator()(index_t i) const {
    const auto bits = static_cast<index_t>(scramble(static_cast<std::uint64_t>((seed << 40) + i)));
    return center + radius * 0x1p-63 * static_cast<double>(bits);
  }
};

using memory_span = std::span<const std::byte>;

/// The memory of every `buffer` that exists, in the order in which they were made.
std::vector<memory_span>& live_buffers();

/// An array that starts on a cache line.
template <class T>
class buffer {
 public:
  /// Zeros.
  explicit buffer(index_t size)
      : size_(size), data_(new(alignment) T[static_cast<std::size_t>(size)]()) {
    live_buffers().push_back(std::as_bytes(std::span(data(), static_cast<std::size_t>(size))));
  }
  buffer(index_t size, const noise& values) : buffer(size) { fill(values); }

  void fill(const noise& values) {
    for (index_t i = 0; i < size_; ++i) (*this)[i] = static_cast<T>(values(i));
  }

  index_t size() const { return size_; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](index_t i) { return data()[i]; }
  const T& operator[](index_t i) const { return data()[i]; }

 private:
  static constexpr std::align_val_t alignment{64};
  struct release {
    void operator()(T* data) const {
      std::erase_if(live_buffers(),
                    [data](memory_span each) { return each.data() == static_cast<void*>(data); });
      ::operator delete[](data, alignment);
    }
  };

  index_t size_;
  std::unique_ptr<T, release> data_;
};

}  // namespace bench
