// Chooses among the instruction sets that the backend was compiled for.
#include <weft/error.hpp>
#include <weft/options.hpp>

#define WEFT_PER_TARGET "support/target-inl.h"
#include <weft/backend/simd/foreach_target.hpp>

namespace weft {
namespace detail {
namespace {

HWY_EXPORT(own_target);

/// Highway passes over the vector units of a CPU that lacks AES or CLMUL. weft needs neither.
std::int64_t targets_without_aes() {
#if HWY_ARCH_X86
  __builtin_cpu_init();
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul")) return 0;
  if (!__builtin_cpu_supports("sse4.2")) return 0;
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  return HWY_SSE4 | (has_avx2 ? HWY_AVX2 : 0);
#else
  return 0;
#endif
}

/// Highway's cached choice, which also follows `hwy::DisableTargets`, and everything below it.
[[gnu::noinline]] std::int64_t usable_targets() {
  const std::int64_t chosen = HWY_DYNAMIC_DISPATCH(own_target)();
  const std::int64_t overlooked = chosen == HWY_STATIC_TARGET ? targets_without_aes() : 0;
  return (~(chosen - 1) | overlooked) & (HWY_TARGETS);
}

target_id best_of(std::int64_t targets) { return target_id{targets & -targets}; }

}  // namespace

target_id best_target() {
  const std::int64_t chosen = HWY_DYNAMIC_DISPATCH(own_target)();
  return chosen != HWY_STATIC_TARGET ? target_id{chosen} : best_of(usable_targets());
}

target_id choose_target(std::string_view name) {
  if (name.empty()) return best_target();
  std::string known;
  for (std::int64_t rest = usable_targets(); rest != 0; rest &= rest - 1) {
    if (name_of(best_of(rest)) == name) return best_of(rest);
    known += text(known.empty() ? "" : ", ", name_of(best_of(rest)));
  }
  fail("options", "instruction set \"", name, "\" is not available; choose from ", known);
}

std::string_view name_of(target_id target) {
  return hwy::TargetName(static_cast<std::int64_t>(target));
}

}  // namespace detail

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (std::int64_t rest = detail::usable_targets(); rest != 0; rest &= rest - 1) {
    names.emplace_back(name_of(detail::best_of(rest)));
  }
  return names;
}

}  // namespace weft
