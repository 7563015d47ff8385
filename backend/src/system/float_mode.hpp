// The floating-point control register: rounding, and whether subnormals are flushed.
#pragma once

#include <cstdint>
#include <optional>

namespace weft::detail {

#if defined(__x86_64__)

using float_mode = std::uint32_t;
inline constexpr float_mode flush_denormals_bits = 0x8040;  // Flush to zero; denormals are zero.
inline float_mode current_float_mode() { return __builtin_ia32_stmxcsr() & ~0x3FU; }  // No flags.
inline void set_float_mode(float_mode mode) { __builtin_ia32_ldmxcsr(mode); }

#elif defined(__aarch64__)

using float_mode = std::uint64_t;
inline constexpr float_mode flush_denormals_bits = 1U << 24;
inline float_mode current_float_mode() {
  float_mode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(float_mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else

using float_mode = std::uint32_t;
inline constexpr float_mode flush_denormals_bits = 0;
inline float_mode current_float_mode() { return 0; }
inline void set_float_mode(float_mode) {}

#endif

/// Puts this thread in a mode, and restores its own at the end of the scope.
class float_mode_scope {
 public:
  explicit float_mode_scope(float_mode mode) : own_(current_float_mode()), changed_(mode != own_) {
    if (changed_) set_float_mode(mode);
  }
  float_mode_scope(const float_mode_scope&) = delete;
  float_mode_scope& operator=(const float_mode_scope&) = delete;
  ~float_mode_scope() {
    if (changed_) set_float_mode(own_);
  }

 private:
  float_mode own_;
  bool changed_;
};

/// Flushes subnormals if asked. Otherwise it does not even read the register, which is slow.
class flushing_scope {
 public:
  explicit flushing_scope(bool flush) {
    if (flush) scope_.emplace(current_float_mode() | flush_denormals_bits);
  }

 private:
  std::optional<float_mode_scope> scope_;
};

}  // namespace weft::detail
