// Seeded choices, and operands with awkward strides that lie against inaccessible pages.
#pragma once

#include "support/testing.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <limits>
#include <random>

namespace weft::test {

using shape3 = shape_t<3>;
using view3 = tensor_view<float, 3>;

/// Uses no standard distribution, so that a seed means the same with every library.
class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  int between(index_t low, index_t high) {
    return static_cast<int>(low + static_cast<index_t>(engine_()) % (high - low + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  float real() { return static_cast<float>(between(-1000, 1000)) / 1000; }

  template <class Items>
  auto among(const Items& items) {
    return *(std::begin(items) + between(0, std::ssize(items) - 1));
  }
  template <class T>
  T among(std::initializer_list<T> items) {
    return among<std::initializer_list<T>>(items);
  }

  shape3 permutation() {
    return among<shape3>({{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}});
  }

  options mode() {
    return {.threads = among({1, 2, 3, 7}),
            .tile_bytes = among({0, 1, 1, 300, 4000, 50000}),
            .instruction_set = among(instruction_sets())};
  }

 private:
  std::mt19937 engine_;
};

/// Calls `check(dice)` for `count` seeds. WEFT_PROPERTY_SCALE multiplies their number, and
/// WEFT_PROPERTY_SEED picks one.
template <class Check>
void for_each_seed(unsigned count, const Check& check) {
  const auto setting = [](const char* name, double otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : std::stod(text);
  };
  const auto only = static_cast<unsigned>(setting("WEFT_PROPERTY_SEED", 0));
  const double last = only > 0 ? only : count * setting("WEFT_PROPERTY_SCALE", 1);
  for (unsigned seed = std::max(only, 1U); seed <= last; ++seed) {
    INFO("WEFT_PROPERTY_SEED=" << seed);
    dice random(seed);
    check(random);
  }
}

inline index_t& on(shape3& shape, index_t axis) { return shape[static_cast<std::size_t>(axis)]; }
inline index_t on(const shape3& shape, index_t axis) {
  return shape[static_cast<std::size_t>(axis)];
}

template <class Visit>
void for_each_index(const shape3& shape, const Visit& visit) {
  for (index_t i = 0; i < shape[0]; ++i) {
    for (index_t j = 0; j < shape[1]; ++j) {
      for (index_t k = 0; k < shape[2]; ++k) visit(i, j, k);
    }
  }
}

inline bool same_bits(std::span<const float> a, std::span<const float> b) {
  const auto bits = [](float x) { return std::bit_cast<std::uint32_t>(x); };
  return std::ranges::equal(a, b, {}, bits, bits);
}

/// Floats that end, or else begin, at a page that faults when touched.
class guarded_block {
 public:
  guarded_block(index_t count, bool at_end) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const auto size = static_cast<std::size_t>(count);
    const std::size_t usable = (size * sizeof(float) / page + 1) * page;
    bytes_ = usable + 2 * page;
    mapping_ = mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    float* first = static_cast<float*>(mapping_) + page / sizeof(float);
    if (mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    floats = {at_end ? first + usable / sizeof(float) - size : first, size};
    std::ranges::fill(floats, std::numeric_limits<float>::quiet_NaN());
  }
  guarded_block(const guarded_block&) = delete;
  guarded_block& operator=(const guarded_block&) = delete;
  ~guarded_block() { munmap(mapping_, bytes_); }

  std::span<float> floats;

 private:
  void* mapping_;
  std::size_t bytes_;
};

/// All the memory of one case. The gaps between elements hold NaN, so a stray read shows.
class random_memory {
 public:
  explicit random_memory(dice& random) : random_(random) {}

  /// Random values, which may repeat along an axis with a stride of 0.
  view3 input(const shape3& shape) {
    const std::size_t block = blocks_.size();
    const view3 plain = fresh(shape);
    shape3 strides = plain.strides();
    const bool repeats = random_.one_in(8);
    if (repeats) on(strides, random_.between(0, 2)) = 0;
    view3 result(plain.data(), shape, strides);
    for_each_index(shape, [&](auto... at) { result(at...) = random_.real(); });
    if (!repeats) overwritable_.push_back({block, result});
    return result;
  }

  /// New memory, or an input itself, or that input's memory in another layout.
  view3 destination(const shape3& shape) {
    const layout other = random_layout(shape);
    for (auto each = overwritable_.begin(); each != overwritable_.end(); ++each) {
      const auto [block, old] = *each;
      const std::span<float> floats = blocks_[block].floats;
      const bool in_place = old.shape() == shape && random_.one_in(2);
      if (!in_place && (other.reach > std::ssize(floats) || !random_.one_in(4))) continue;
      overwritable_.erase(each);
      if (in_place) return old;
      float* first = floats.data() + random_.between(0, std::ssize(floats) - other.reach);
      return {first + other.origin, shape, other.strides};
    }
    return fresh(shape);
  }

  std::vector<float> snapshot() const {
    std::vector<float> all;
    for (const auto& block : blocks_)
      all.insert(all.end(), block.floats.begin(), block.floats.end());
    return all;
  }

  void restore(const std::vector<float>& all) {
    auto next = all.begin();
    for (const auto& block : blocks_) {
      for (float& each : block.floats) each = *next++;
    }
  }

 private:
  struct layout {
    shape3 strides{};
    index_t origin = 0;
    index_t reach = 1;
  };

  /// Row-major half of the time; otherwise permuted, with gaps, and backwards.
  layout random_layout(const shape3& shape) {
    const bool plain = random_.one_in(2);
    layout result;
    for (const index_t axis : plain ? shape3{2, 1, 0} : random_.permutation()) {
      const index_t steps = std::max<index_t>(on(shape, axis) - 1, 0);
      const index_t stride = result.reach + (plain ? 0 : random_.among({0, 0, 1, 3}));
      const bool backwards = !plain && random_.one_in(4);
      on(result.strides, axis) = backwards ? -stride : stride;
      result.origin += backwards ? stride * steps : 0;
      result.reach += stride * steps;
    }
    return result;
  }

  view3 fresh(const shape3& shape) {
    const layout chosen = random_layout(shape);
    const guarded_block& block = blocks_.emplace_back(chosen.reach, !random_.one_in(4));
    return {block.floats.data() + chosen.origin, shape, chosen.strides};
  }

  dice& random_;
  std::deque<guarded_block> blocks_;
  std::vector<std::pair<std::size_t, view3>> overwritable_;  ///< Inputs, each with its block
};

}  // namespace weft::test
