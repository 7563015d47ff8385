// Gathers passes that touch different memory into waves, so that a list of tensors wakes the
// threads once rather than once for each tensor.
#include "schedule/schedule.hpp"

namespace weft::detail {
namespace {

// Each pass is compared with all of its wave, and a longer wave would save nothing more.
constexpr std::size_t most_passes_in_wave = 64;

struct memory_use {
  address_range range;
  bool writes;

  bool conflicts_with(const memory_use& other) const {
    return (writes || other.writes) && range.meets(other.range);
  }
};

/// Buffers go by their offsets in scratch. To mistake one for an address would only end a wave.
std::vector<memory_use> uses_of(const graph& stages, const pass& user) {
  std::vector<memory_use> uses;
  for (const stage* each : user.stages) {
    for_each_port(*each, [&](const port& through) {
      const value& home = stages[stages.home_of(through.value)];
      if (home.where == place::tile) return;
      const address_range in_scratch{static_cast<std::uintptr_t>(home.offset),
                                     static_cast<std::uintptr_t>(home.offset + home.bytes())};
      uses.push_back({home.where == place::buffer ? in_scratch : range_of(home.memory),
                      &through == &each->output});
    });
  }
  return uses;
}

/// How many passes, from the first on, can run in any order. Checks keep theirs.
std::size_t count_independent(const graph& stages, std::span<const pass> passes) {
  if (passes.size() == 1 || passes[0].stages[0]->early) return 1;
  std::vector<memory_use> taken;
  std::size_t count = 0;
  for (; count < std::min(passes.size(), most_passes_in_wave); ++count) {
    const std::vector<memory_use> wanted = uses_of(stages, passes[count]);
    if (std::ranges::find_first_of(taken, wanted, &memory_use::conflicts_with) != taken.end())
      break;
    taken.insert(taken.end(), wanted.begin(), wanted.end());
  }
  return count;
}

}  // namespace

wave_list form_waves(const graph& stages, pass_list& passes, const options& settings, int threads) {
  wave_list waves(stages.arena);
  waves.reserve(passes.size());
  for (std::span<pass> rest = passes; !rest.empty();) {
    wave& added = waves.emplace_back(rest.first(threads > 1 ? count_independent(stages, rest) : 1));
    rest = rest.subspan(added.passes.size());
    for (pass& each : added.passes)
      each.first_tile = std::exchange(added.tiles, added.tiles + each.tiles());
    if (threads == 1) continue;
    double cycles = 0;
    for (const pass& each : added.passes) cycles += each.cycles();
    added.threads =
        static_cast<int>(std::min(useful_threads(cycles, settings, threads), added.tiles));
  }
  return waves;
}

}  // namespace weft::detail
