// Groups stages into passes. Each stage starts alone. Then, most traffic first, two stages that
// touch one value are joined if a tile of the result fits the cache and leaves work for the
// threads.
#include "schedule/loop_nest.hpp"
#include "support/machine.hpp"
#include "support/threads.hpp"

#include <unordered_map>

namespace weft::detail {
namespace {

// Planning time grows with the square of a pass, and a longer one would save nothing more.
constexpr std::size_t most_stages = 128;

// A result that thousands of passes read must not make planning quadratic.
constexpr std::size_t most_searched = 512;

// A concat of more parts than this gathers small results, from passes that have nothing in common.
constexpr std::size_t most_parts = 16;

struct link {
  stage* first;
  stage* second;
  value_id shared;
  index_t bytes;
};

/// Writers with their readers, and readers of a value with each other; the heaviest, then the
/// latest, first.
std::vector<link> links_of(const graph& stages) {
  std::vector<link> links;
  for (value_id id = 0; id < stages.value_count(); ++id) {
    const value& shared = stages[id];
    stage* sibling = nullptr;
    for (stage* reader : shared.readers) {
      if (shared.producer != nullptr) {
        links.push_back(
            {shared.producer, reader, id, std::min(shared.producer->weight, reader->weight)});
      }
      if (shared.bytes() * 8 < reader->weight) continue;  // Reading it twice costs little.
      if (sibling != nullptr) links.push_back({sibling, reader, id, shared.bytes()});
      sibling = reader;
    }
  }
  std::ranges::sort(links, {}, [](const link& each) {
    return std::tuple(-each.bytes, -each.shared, each.second->id, -each.first->id);
  });
  return links;
}

index_t pieces(const per_axis<loop>& loops) {
  index_t count = 1;
  for (const loop& each : loops) count *= ceil_div(each.count, each.least);
  return count;
}

/// Passes in the making, numbered by `stage::pass`.
class fuser {
 public:
  explicit fuser(graph& stages) : stages_(stages), groups_(stages.stages.size()) {
    for (stage* each : stages.stages) adopt(each->id, {each}, find_loops(stages, {&each, 1}));
  }

  void join(const link& pair) {
    if (pair.first->pass == pair.second->pass) return;
    const std::vector<int> parts = between(pair.first->pass, pair.second->pass);
    if (parts.empty()) return;
    std::vector<stage*> members;
    index_t pieces_before = 1;
    for (const int part : parts) {
      members.insert(members.end(), group(part).members.begin(), group(part).members.end());
      pieces_before = std::max(pieces_before, pieces(group(part).loops));
    }
    std::ranges::sort(members, {}, &stage::id);
    loop_nest nest;
    const std::string_view objection = object(members, pieces_before, nest);
    if (!objection.empty()) {
      const bool is_minor = pair.first->weight * minor_share < pair.second->weight;
      stages_[pair.shared].reason = is_minor ? "many tiles read the same part of it" : objection;
      return;
    }
    for (const int part : parts) group(part) = {};
    adopt(parts[0], std::move(members), nest);
  }

  pass_list finish() {
    pass_list passes(stages_.arena);
    for (const bool early : {true, false}) {
      for (const stage* each : stages_.stages) {
        if (each->early == early) emit(each->pass, passes);
      }
    }
    return passes;
  }

 private:
  struct draft {
    std::vector<stage*> members;
    per_axis<loop> loops;
    bool emitted = false;
  };

  draft& group(int number) { return groups_[static_cast<std::size_t>(number)]; }

  void adopt(int number, std::vector<stage*> members, const loop_nest& nest) {
    for (std::size_t k = 0; k < members.size(); ++k) {
      members[k]->pass = number;
      members[k]->cuts = nest.cuts[k];
    }
    group(number) = {std::move(members), nest.loops};
  }

  /// Why these stages should not share a pass; empty, with `nest` set, if they should.
  std::string_view object(const std::vector<stage*>& members, index_t pieces_before,
                          loop_nest& nest) const {
    double cycles = 0;
    for (const stage* each : members) {
      if (each->kind == role::check || each->early != members[0]->early) {
        return needed_by_check;
      }
      if (members.size() > most_stages ||
          (each->kind != role::elementwise && each->inputs.size() > most_parts)) {
        return "its pass would have too many parts";
      }
      cycles += each->cycles();
    }
    nest = find_loops(stages_, members);
    if (tile_footprint(stages_, members, nest).kept > largest_tile_bytes()) {
      return "the smallest tile that suits its readers would not fit the cache";
    }
    // This looks at the machine and not at the options, so that threads cannot change the bits.
    const index_t plenty = std::max(8, 2 * machine_cpus());
    if (pieces(nest.loops) < std::min(pieces_before, plenty) &&
        cycles > 2 * cycles_worth_a_thread) {
      return "one pass with its readers would leave too few tiles for threads";
    }
    return {};
  }

  /// The two passes and all that must run between them; none if the search grows too long.
  std::vector<int> between(int a, int b) {
    for (const auto& [from, to] : {std::pair{a, b}, std::pair{b, a}}) {
      std::unordered_map<int, bool> leads{{to, true}};
      const bool found = leads_on(from, leads);
      if (leads.size() > most_searched) return {};
      if (!found) continue;
      std::vector<int> parts;
      for (const auto& [number, on_the_way] : leads) {
        if (on_the_way) parts.push_back(number);
      }
      return parts;
    }
    return {a, b};
  }

  bool leads_on(int from, std::unordered_map<int, bool>& leads) {
    if (const auto [known, is_new] = leads.emplace(from, false); !is_new) return known->second;
    bool found = false;
    for (const stage* member : group(from).members) {
      for (const stage* reader : stages_[member->output.value].readers) {
        if (leads.size() > most_searched) return false;
        if (reader->pass != from && leads_on(reader->pass, leads)) found = true;
      }
    }
    return leads[from] = found;
  }

  void emit(int number, pass_list& passes) {
    draft& ready = group(number);
    if (std::exchange(ready.emitted, true)) return;
    for (const stage* member : ready.members) {
      for (const port& input : member->inputs) {
        if (const stage* producer = stages_[input.value].producer) emit(producer->pass, passes);
      }
    }
    pass& added = passes.emplace_back(stages_.arena);
    added.stages.assign(ready.members.begin(), ready.members.end());
    added.loops = ready.loops;
  }

  graph& stages_;
  std::vector<draft> groups_;
};

/// Whether everything together is one tile's work for one thread.
bool is_small(const graph& stages) {
  index_t bytes = 0;
  double cycles = 0;
  for (const stage* each : stages.stages) {
    bytes += std::min(stages[each->output.value].bytes(), usual_tile_bytes() + 1);
    cycles += each->cycles();
  }
  return bytes <= usual_tile_bytes() && cycles < 2 * cycles_worth_a_thread;
}

pass_list single_tile(graph& stages) {
  pass_list passes(stages.arena);
  passes.reserve(3);
  for (const bool early : {true, false}) {
    pass all(stages.arena);
    all.stages.reserve(stages.stages.size());
    for (stage* each : stages.stages) {
      if (each->early == early) all.stages.push_back(each);
    }
    if (!all.stages.empty()) passes.push_back(std::move(all));
  }
  return passes;
}

pass_list fused(graph& stages, bool fuse) {
  fuser groups(stages);
  for (const link& pair : links_of(stages)) {
    // Unfused, a result is still stored straight in its destination.
    const bool stores = stages[pair.second->output.value].where == place::destination &&
                        pair.first->output.value == pair.shared;
    if (fuse || stores) groups.join(pair);
  }
  return groups.finish();
}

}  // namespace

pass_list form_passes(graph& stages, const options& settings) {
  const bool needs_no_tiles = settings.fuse && settings.tile_bytes == 0 && is_small(stages);
  pass_list passes = needs_no_tiles ? single_tile(stages) : fused(stages, settings.fuse);
  number_passes(passes);
  return passes;
}

void number_passes(const pass_list& passes) {
  int number = 0;
  for (const pass& each : passes) {
    for (stage* member : each.stages) member->pass = number;
    ++number;
  }
}

}  // namespace weft::detail
