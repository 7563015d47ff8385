// Replaces `operator new` with one that counts. Only one file of a program may include this.
#pragma once

// NOLINTBEGIN(misc-definitions-in-headers)
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

struct {
  std::atomic<long> calls = 0;
  std::atomic<long> live_bytes = 0;
  std::atomic<long> peak_bytes = 0;
  std::atomic<long> failing_call = -1;
} heap;

// Each block follows a header that holds its size, and is as aligned as anything here asks for.
constexpr std::size_t header_bytes = 128;

void* take(std::size_t bytes) noexcept {
  void* block = nullptr;
  if (heap.calls++ == heap.failing_call ||
      posix_memalign(&block, header_bytes, header_bytes + bytes) != 0) {
    return nullptr;
  }
  const auto size = static_cast<long>(bytes);
  std::memcpy(block, &size, sizeof size);
  const long live = heap.live_bytes += size;
  for (long peak = heap.peak_bytes; live > peak;) {
    if (heap.peak_bytes.compare_exchange_weak(peak, live)) break;
  }
  return static_cast<char*>(block) + header_bytes;
}

void* take_or_throw(std::size_t bytes) {
  void* memory = take(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void give_back(void* memory) noexcept {
  if (memory == nullptr) return;
  void* block = static_cast<char*>(memory) - header_bytes;
  long size = 0;
  std::memcpy(&size, block, sizeof size);
  heap.live_bytes -= size;
  std::free(block);
}

}  // namespace

// The forms for arrays call these.
void* operator new(std::size_t bytes) { return take_or_throw(bytes); }
void* operator new(std::size_t bytes, std::align_val_t) { return take_or_throw(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return take(bytes); }
void operator delete(void* memory) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t) noexcept { give_back(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { give_back(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { give_back(memory); }

// NOLINTEND(misc-definitions-in-headers)
