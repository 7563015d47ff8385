// Chooses among the instruction sets that the backend was compiled for.
#include <weft/error.hpp>
#include <weft/options.hpp>

#define WEFT_PER_TARGET "system/target-inl.h"
#include <weft/backend/foreach_target.hpp>

namespace weft {
namespace detail {
namespace {

HWY_EXPORT(own_target);

/// Highway's cached choice, which also follows `hwy::DisableTargets`, and everything below it.
std::int64_t usable_targets() { return ~(HWY_DYNAMIC_DISPATCH(own_target)() - 1) & (HWY_TARGETS); }

target_id best_of(std::int64_t targets) { return target_id{targets & -targets}; }

}  // namespace

target_id choose_target(std::string_view name) {
  if (name.empty()) return best_of(usable_targets());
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
