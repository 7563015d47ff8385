// A thread's floating-point state: its mode (rounding, and whether subnormals are flushed), and
// the flags that arithmetic raises. <cfenv> has no way to flush subnormals.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace weft::detail {

using float_mode = std::uint64_t;
using float_flags = std::uint64_t;

#if defined(__x86_64__)

// One register holds both.
inline constexpr std::uint32_t float_flag_bits = 0x3F;
inline constexpr float_mode flush_denormals_bits = 0x8040;  // Flush to zero; denormals are zero.
inline float_mode current_float_mode() { return __builtin_ia32_stmxcsr() & ~float_flag_bits; }
inline float_flags current_float_flags() { return __builtin_ia32_stmxcsr() & float_flag_bits; }
inline void set_float_mode(float_mode mode) {
  __builtin_ia32_ldmxcsr(static_cast<std::uint32_t>(mode | current_float_flags()));
}
inline void set_float_flags(float_flags flags) {
  __builtin_ia32_ldmxcsr(static_cast<std::uint32_t>(flags | current_float_mode()));
}

#elif defined(__aarch64__)

inline constexpr float_mode flush_denormals_bits = 1U << 24;
inline float_mode current_float_mode() {
  float_mode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline float_flags current_float_flags() {
  float_flags flags = 0;
  asm volatile("mrs %0, fpsr" : "=r"(flags));
  return flags;
}
inline void set_float_mode(float_mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
inline void set_float_flags(float_flags flags) { asm volatile("msr fpsr, %0" : : "r"(flags)); }

#else

inline constexpr float_mode flush_denormals_bits = 0;
inline float_mode current_float_mode() { return 0; }
inline float_flags current_float_flags() { return 0; }
inline void set_float_mode(float_mode) {}
inline void set_float_flags(float_flags) {}

#endif

/// Puts this thread in a mode, and restores its own at the end of the scope. Flags are left alone.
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

/// For a thread that works on another's behalf: it takes that thread's mode and flags, adds the
/// flags that it raises to `shared`, and then has its own back.
class borrowed_float_state {
 public:
  borrowed_float_state(float_mode mode, std::atomic<float_flags>& shared)
      : mode_(mode), own_(current_float_flags()), lent_(shared), shared_(shared) {
    if (own_ != lent_) set_float_flags(lent_);
  }
  borrowed_float_state(const borrowed_float_state&) = delete;
  borrowed_float_state& operator=(const borrowed_float_state&) = delete;
  ~borrowed_float_state() {
    const float_flags raised = current_float_flags();
    if (raised != lent_) shared_ |= raised;
    if (raised != own_) set_float_flags(own_);
  }

 private:
  float_mode_scope mode_;
  float_flags own_;
  float_flags lent_;
  std::atomic<float_flags>& shared_;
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
