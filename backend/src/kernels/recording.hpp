// The kernel calls of one run, kept so that the next run can repeat them without working them out.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>

namespace weft::detail {

/// Lives in a fixed block of memory: calls fill it from the front and their data from the back.
class recording {
 public:
  recording() = default;
  explicit recording(std::span<std::byte> memory)
      : calls_(reinterpret_cast<entry*>(memory.data())), memory_(memory) {}

  bool has_memory() const { return !memory_.empty(); }

  bool is_playable() const { return playable_ > 0; }

  void start() {
    playable_ = count_ = 0;
    data_start_ = memory_.size();
    overflowed_ = false;
  }

  /// Makes the calls since `start` playable, if all of them fitted.
  void finish() { playable_ = overflowed_ ? 0 : count_; }

  /// A call may do this while it is replayed, which ends the replay.
  void discard() { playable_ = 0; }

  /// Whether there was a recording, and it played to its end.
  bool replay() const {
    for (std::size_t k = 0; k < playable_; ++k) calls_[k].invoke(calls_[k].closure);
    return is_playable();
  }

  template <class Call>
  void add(const Call& call) {
    if (const Call* kept = keep(std::span(&call, 1))) {
      calls_[count_++] = {[](const void* closure) { (*static_cast<const Call*>(closure))(); },
                          kept};
    }
  }

  /// A copy that lasts as long as the calls, or null if there is no room.
  template <class T>
  const T* keep(std::span<const T> items) {
    static_assert(std::is_trivially_copy_constructible_v<T> && alignof(T) <= alignof(entry));
    const std::size_t bytes =
        (items.size_bytes() + alignof(entry) - 1) / alignof(entry) * alignof(entry);
    overflowed_ = overflowed_ || (count_ + 1) * sizeof(entry) + bytes > data_start_;
    if (overflowed_) return nullptr;
    data_start_ -= bytes;
    return static_cast<const T*>(
        std::memcpy(&memory_[data_start_], items.data(), items.size_bytes()));
  }

 private:
  struct entry {
    void (*invoke)(const void*);
    const void* closure;
  };

  entry* calls_ = nullptr;
  std::size_t playable_ = 0;
  std::size_t count_ = 0;
  std::span<std::byte> memory_;
  std::size_t data_start_ = 0;
  bool overflowed_ = false;
};

}  // namespace weft::detail
