// Gathers passes that touch different memory into waves, so that a list of tensors wakes the
// threads once rather than once for each tensor.
#include "schedule/steps.hpp"
#include "support/overlap.hpp"

namespace weft::detail {
namespace {

// Each pass is compared with all of its wave, and a longer wave would save nothing more.
constexpr std::size_t most_uses_in_wave = 256;

struct memory_use {
  bool in_scratch;  ///< If so, the range is of offsets
  address_range range;
  bool writes;

  bool conflicts_with(const memory_use& other) const {
    return (writes || other.writes) && in_scratch == other.in_scratch && range.meets(other.range);
  }
};

std::vector<memory_use> uses_of(const schedule& plan, const pass& user) {
  std::vector<memory_use> uses;
  const auto note = [&](const port& through, bool writes) {
    const value_id home = plan.home_of(through.value);
    const auto offset = static_cast<std::uintptr_t>(plan[home].offset);
    const value& held = (*plan.of)[home];
    if (plan[home].where == place::buffer) {
      uses.push_back({true, {offset, offset + static_cast<std::uintptr_t>(held.bytes())}, writes});
    } else if (plan[home].where == place::external) {
      // A destination that is only explained has no address, but its readers must still wait.
      const auto stand_in = static_cast<std::uintptr_t>(home);
      uses.push_back(
          {false, held.memory.data ? range_of(held.memory) : address_range{stand_in, stand_in + 1},
           writes});
    }
  };
  for (const stage* each : user.stages) {
    for (const port& output : each->outputs) note(output, true);
    for (const port& input : each->inputs) note(input, false);
  }
  return uses;
}

/// How many passes, from the first on, can run in any order. Checks keep theirs.
std::size_t count_independent(const schedule& plan, std::span<const pass> passes) {
  if (passes.size() == 1 || plan.is_early(passes[0])) return 1;
  std::vector<memory_use> taken;
  std::size_t count = 0;
  for (; count < passes.size() && taken.size() < most_uses_in_wave; ++count) {
    const std::vector<memory_use> wanted = uses_of(plan, passes[count]);
    if (std::ranges::find_first_of(taken, wanted, [](const memory_use& a, const memory_use& b) {
          return a.conflicts_with(b);
        }) != taken.end())
      break;
    taken.insert(taken.end(), wanted.begin(), wanted.end());
  }
  return count;
}

}  // namespace

schedule form_waves(schedule plan, const options& settings) {
  plan.waves.reserve(plan.passes.size());
  for (std::span<pass> rest = plan.passes; !rest.empty();) {
    wave added{plan.passes.size() - rest.size(),
               settings.threads > 1 ? count_independent(plan, rest) : 1};
    double cycles = 0;
    for (pass& each : rest.first(added.pass_count)) {
      each.wave = static_cast<int>(plan.waves.size());
      each.first_tile = std::exchange(added.tiles, added.tiles + each.tiles());
      cycles += plan.cycles_of(each);
    }
    added.threads = static_cast<int>(std::min(useful_threads(cycles, settings), added.tiles));
    rest = rest.subspan(added.pass_count);
    plan.waves.push_back(added);
  }
  return plan;
}

}  // namespace weft::detail
