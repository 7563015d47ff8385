// Groups stages into passes. Each stage starts alone. Then, most traffic first, two stages that
// touch one value are joined if a tile of the result fits the cache and leaves work for the
// threads.
#include "schedule/loop_nest.hpp"
#include "support/machine.hpp"
#include "support/threads.hpp"

#include <functional>
#include <unordered_map>

namespace weft::detail {
namespace {

// Planning time grows with the square of a pass, and a longer one would save nothing more.
constexpr std::size_t most_stages = 128;

// A result that thousands of passes read must not make planning quadratic, nor a long chain of
// them overrun the stack.
constexpr std::size_t most_searched = 256;

// A concat of more parts than this gathers small results, from passes that have nothing in common.
constexpr std::size_t most_parts = 16;

// A stage of so few bytes and cycles gains nothing from a tile or a thread, however many there are.
constexpr index_t tiny_bytes = 512;
constexpr double tiny_cycles = 300;

struct link {
  const stage* first;
  const stage* second;
  value_id shared;
  index_t bytes;
};

/// Writers with their readers, and readers of a value with each other; the heaviest, then the
/// latest, first.
std::vector<link> links_of(const graph& stages) {
  std::vector<link> links;
  for (value_id id = 0; id < stages.value_count(); ++id) {
    const value& shared = stages[id];
    const stage* sibling = nullptr;
    for (const stage* reader : shared.readers) {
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
  for (const loop& each : loops) count *= each.is_summed ? 1 : ceil_div(each.count, each.least);
  return count;
}

/// Passes in the making, which the stages' slots number.
class fuser {
 public:
  fuser(schedule& plan, index_t tile_bytes)
      : plan_(plan), graph_(*plan.of), tile_bytes_(tile_bytes), clusters_(graph_.stages.size()) {
    for (const stage* each : graph_.stages) adopt(each->id, {each}, find_loops(graph_, {&each, 1}));
  }

  void join(const link& pair) {
    if (cluster_of(pair.first) == cluster_of(pair.second)) return;
    const std::vector<int> parts = between(cluster_of(pair.first), cluster_of(pair.second));
    if (parts.empty()) return;
    std::vector<const stage*> members;
    index_t pieces_before = 1;
    for (const int part : parts) {
      members.insert(members.end(), at(part).members.begin(), at(part).members.end());
      pieces_before = std::max(pieces_before, pieces(at(part).loops));
    }
    std::ranges::sort(members, {}, &stage::id);
    const value& shared = graph_[pair.shared];
    const index_t saved_bytes = shared.producer == pair.first ? shared.bytes() : 0;
    loop_nest nest;
    const std::string_view objection = object(members, pieces_before, saved_bytes, nest);
    if (!objection.empty()) {
      const bool is_minor = pair.first->weight * minor_share < pair.second->weight;
      plan_[pair.shared].reason = is_minor ? "many tiles read the same part of it" : objection;
      return;
    }
    int floor = members[0]->id;
    for (const int part : parts) floor = std::min(floor, std::exchange(at(part), {}).floor);
    adopt(parts[0], std::move(members), nest);
    lower_floors(parts[0], floor);
  }

  void finish() {
    const auto is_pass = [](const cluster& each) { return !each.members.empty(); };
    plan_.passes.reserve(static_cast<std::size_t>(std::ranges::count_if(clusters_, is_pass)));
    for (const bool early : {true, false}) {
      for (const stage* each : graph_.stages) {
        if (plan_[*each].early == early) emit(cluster_of(each));
      }
    }
  }

 private:
  struct cluster {
    std::vector<const stage*> members;
    per_axis<loop> loops;
    int floor = 0;  ///< No cluster that its results reach has a stage before this one
    bool emitted = false;
  };

  cluster& at(int number) { return clusters_[static_cast<std::size_t>(number)]; }
  int cluster_of(const stage* member) const { return plan_[*member].pass; }

  void adopt(int number, std::vector<const stage*> members, const loop_nest& nest) {
    for (std::size_t k = 0; k < members.size(); ++k) {
      plan_[*members[k]].pass = number;
      plan_[*members[k]].cuts.assign(nest.cuts[k].begin(), nest.cuts[k].end());
    }
    const int first = members[0]->id;
    at(number) = {std::move(members), nest.loops, first};
  }

  /// The clusters whose results a cluster reads.
  std::vector<int> sources_of(int number) {
    std::vector<int> sources;
    for (const stage* member : at(number).members) {
      for (const port& input : member->inputs) {
        const stage* const producer = graph_[input.value].producer;
        if (producer != nullptr && cluster_of(producer) != number)
          sources.push_back(cluster_of(producer));
      }
    }
    return sources;
  }

  void lower_floors(int number, int floor) {
    at(number).floor = floor;
    for (std::vector<int> open{number}; !open.empty();) {
      const int next = open.back();
      open.pop_back();
      for (const int source : sources_of(next)) {
        if (at(source).floor <= floor) continue;
        at(source).floor = floor;
        open.push_back(source);
      }
    }
  }

  /// Why these stages should not share a pass; empty, with `nest` set, if they should.
  /// `saved_bytes` is the buffer that they would otherwise need.
  std::string_view object(const std::vector<const stage*>& members, index_t pieces_before,
                          index_t saved_bytes, loop_nest& nest) const {
    double cycles = 0;
    for (const stage* each : members) {
      if (each->kind == role::check || plan_[*each].early != plan_[*members[0]].early)
        return needed_by_check;
      if (members.size() > most_stages ||
          (each->kind != role::elementwise && each->inputs.size() > most_parts)) {
        return "its pass would have too many parts";
      }
      cycles += each->cycles();
    }
    nest = find_loops(graph_, members);
    const auto footprint_at = [&](const auto& size) {
      for (loop& each : nest.loops) each.tile = size(each);
      return tile_footprint(plan_, members, nest);
    };
    const auto is_summing = [](const stage* each) { return each->wishes.summed_axis >= 0; };
    if (std::ranges::any_of(members, is_summing) &&
        footprint_at(std::mem_fn(&loop::preferred)).kept > tile_bytes_)
      add_summed_loop(graph_, members, nest);
    if (const footprint least = footprint_at(std::mem_fn(&loop::least));
        least.at_once > largest_tile_bytes() || least.kept > spilling_tile_bytes) {
      // A tile beyond the cache is no slower than a whole buffer, and may be far smaller.
      if (saved_bytes <= spilling_tile_bytes)
        return "the smallest tile that suits its readers would not fit the cache";
      if (footprint_at(last_resort).kept > spilling_tile_bytes)
        return "its readers need too much of it at once";
    }
    // This looks at the machine and not at the options, so that threads cannot change the bits.
    const index_t plenty = std::max(8, 2 * machine_cpus());
    const auto busy = static_cast<index_t>(std::min<double>(cycles / cycles_worth_a_thread, 1e6));
    if (pieces(nest.loops) < std::min({pieces_before, plenty, busy})) {
      return "one pass with its readers would leave too few tiles for threads";
    }
    return {};
  }

  /// The two clusters and all that must run between them; none if the search grows too long.
  std::vector<int> between(int a, int b) {
    if (const std::vector<int> sources = sources_of(b);
        !sources.empty() && std::ranges::count(sources, a) == std::ssize(sources))
      return {a, b};
    for (const auto& [from, to] : {std::pair{a, b}, std::pair{b, a}}) {
      std::unordered_map<int, bool> leads{{to, true}};
      const bool found = leads_on(from, at(to).floor, leads);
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

  /// Whether a result of cluster `from` reaches one that `leads` marks. It notes each answer there.
  /// Floors never fall along a path, so the search ends above the goal's.
  bool leads_on(int from, int floor, std::unordered_map<int, bool>& leads) {
    if (at(from).floor > floor) return false;
    if (const auto [known, is_new] = leads.emplace(from, false); !is_new) return known->second;
    bool found = false;
    for (const stage* member : at(from).members) {
      for (const port& output : member->outputs) {
        for (const stage* reader : graph_[output.value].readers) {
          if (leads.size() > most_searched) return false;
          if (cluster_of(reader) != from && leads_on(cluster_of(reader), floor, leads))
            found = true;
        }
      }
    }
    return leads[from] = found;
  }

  void emit(int number) {
    cluster& ready = at(number);
    if (std::exchange(ready.emitted, true)) return;
    for (const int source : sources_of(number)) emit(source);
    pass& added = plan_.passes.emplace_back(graph_.arena());
    added.stages.assign(ready.members.begin(), ready.members.end());
    added.loops = ready.loops;
  }

  schedule& plan_;
  const graph& graph_;
  index_t tile_bytes_;  ///< A tile that would keep more is also cut along a summed axis
  std::vector<cluster> clusters_;
};

/// One pass for the checks and one for the rest, with no loops.
void form_single_tiles(schedule& plan) {
  plan.passes.reserve(3);
  for (const bool early : {true, false}) {
    pass all(plan.of->arena());
    all.stages.reserve(plan.of->stages.size());
    for (const stage* each : plan.of->stages) {
      if (plan[*each].early == early) all.stages.push_back(each);
    }
    if (!all.stages.empty()) plan.passes.push_back(std::move(all));
  }
}

}  // namespace

bool is_one_tile(const graph& scheduled, const options& settings) {
  if (!settings.fuse || settings.tile_bytes != 0) return false;
  const auto is_tiny = [](const stage* each) {
    return each->weight <= tiny_bytes && each->cycles() <= tiny_cycles;
  };
  if (std::ranges::all_of(scheduled.stages, is_tiny)) return true;
  const index_t room = usual_tile_bytes();
  index_t bytes = 0;
  double cycles = 0;
  for (const stage* each : scheduled.stages) {
    for (const port& output : each->outputs)
      bytes += std::min(scheduled[output.value].bytes(), room + 1);
    cycles += each->cycles();
  }
  return bytes <= room && cycles < 2 * cycles_worth_a_thread;
}

schedule form_passes(schedule plan, const options& settings) {
  const graph& scheduled = *plan.of;
  if (is_one_tile(scheduled, settings)) {
    form_single_tiles(plan);
  } else {
    fuser passes(plan, settings.tile_bytes > 0 ? settings.tile_bytes : largest_tile_bytes());
    for (const link& pair : links_of(scheduled)) {
      // Unfused, a result is still stored straight in its destination.
      const bool stores =
          scheduled.is_sink(*pair.second) && scheduled[pair.shared].producer == pair.first;
      if (settings.fuse || stores) passes.join(pair);
    }
    passes.finish();
  }
  plan.number_passes();
  return plan;
}

}  // namespace weft::detail
