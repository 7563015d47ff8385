// Follows each axis of one stage through the ports to all the others.
#include "schedule/loop_nest.hpp"

#include <numeric>
#include <optional>

namespace weft::detail {
namespace {

// Where halos overlap, work is done twice. A tile is at least so many times the overlap.
constexpr index_t tile_per_overlap = 4;
constexpr index_t product_tile_per_overlap = 24;

/// Where a loop runs through a domain or a value: `numerator / denominator` indices on `axis` for
/// each index of the stage that it started from.
struct trail {
  int axis = -1;
  index_t numerator = 1;
  index_t denominator = 1;
  bool serves_halo = false;  ///< These three are as in a `cut`
  index_t before = 0;
  index_t after = 0;

  trail continued(int next_axis, index_t multiplier, index_t divisor) const {
    const index_t common = std::gcd(numerator * multiplier, denominator * divisor);
    return {next_axis,
            numerator * multiplier / common,
            denominator * divisor / common,
            serves_halo,
            before,
            after};
  }

  trail widened(int next_axis, const halo& by) const {
    trail onward = continued(next_axis, by.stride, 1);
    onward.serves_halo = true;
    onward.before = before * by.stride + by.before;
    onward.after = after * by.stride + by.after;
    return onward;
  }

  bool operator==(const trail&) const = default;
};

bool contains(std::span<const stage* const> members, const stage* wanted) {
  return wanted != nullptr && std::ranges::binary_search(members, wanted->id, {}, &stage::id);
}

class tracer {
 public:
  tracer(const graph& stages, std::span<const stage* const> members)
      : stages_(stages), members_(members), trails_(members.size()) {}

  /// The trail through each member, if one that starts on `axis` of the last reaches them all.
  std::optional<std::vector<trail>> follow(int axis) && {
    if (!enter(members_.size() - 1, {.axis = axis}) || !spread()) return std::nullopt;
    if (std::ranges::count(trails_, -1, &trail::axis) > 0) return std::nullopt;
    return std::move(trails_);
  }

  /// The trails from the summed axis of one member, which may leave others out.
  std::optional<std::vector<trail>> follow_sum(std::size_t member) && {
    is_summed_ = true;
    if (!enter(member, {.axis = members_[member]->wishes.summed_axis}) || !spread())
      return std::nullopt;
    for (std::size_t k = 0; k < members_.size(); ++k) {
      const int axis = trails_[k].axis;
      bool needs_whole = false;
      for_each_port(*members_[k], [&](const port& each) {
        needs_whole = needs_whole || (through(each.value) != nullptr &&
                                      (axis < 0 || !(each.splits(axis) || each.slides(axis))));
      });
      if (needs_whole) return std::nullopt;
    }
    return std::move(trails_);
  }

 private:
  bool spread() {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (std::size_t k = members_.size(); k-- > 0;) {
        if (trails_[k].axis >= 0) continue;
        const std::optional<trail> found = arriving_at(*members_[k]);
        if (found && !enter(k, *found)) return false;
        has_grown = has_grown || found;
      }
    }
    return true;
  }

  const trail* through(value_id id) const {
    const auto found = std::ranges::find(values_, id, &std::pair<value_id, trail>::first);
    return found == values_.end() ? nullptr : &found->second;
  }

  bool is_internal(const port& each) const {
    return contains(members_, stages_[each.value].producer);
  }

  /// Whether every step along `axis` may touch all of a value. Within a summed loop, that is so for
  /// what was made before the loop, and for the sum itself.
  bool may_take_whole(const stage& member, const port& each, int axis) const {
    if (!is_summed_) return !is_internal(each);
    return stages_[each.value].producer != &member || axis == member.wishes.summed_axis;
  }

  /// Whether a member can compute tiles that start anywhere, and that only other members read.
  bool can_serve_halo(const stage& member, int axis) const {
    bool can = member.wishes.granule_on(axis) == 1 && !stages_.is_sink(member);
    for_each_port(member, [&](const port& each) {
      const axis_map& map = each.map[axis];
      can = can && map.divisor == 1 && (map.step == 1 || !each.splits(axis) || !is_internal(each));
    });
    for (const port& output : member.outputs) {
      for (const stage* reader : stages_[output.value].readers)
        can = can && contains(members_, reader);
    }
    return can;
  }

  /// Passes the trail on to a member's values. All members must split a value that one of them
  /// makes in the same way; others only show the way to further members.
  bool enter(std::size_t member, const trail& at) {
    trails_[member] = at;
    bool consistent = !at.serves_halo || can_serve_halo(*members_[member], at.axis);
    for_each_port(*members_[member], [&](const port& each) {
      const bool slides = each.slides(at.axis);
      if ((is_summed_ || slides || at.serves_halo) && !is_internal(each)) return;
      if (!each.splits(at.axis) && !slides) {
        consistent = consistent && may_take_whole(*members_[member], each, at.axis);
        return;
      }
      const axis_map& map = each.map[at.axis];
      const trail onward = slides ? at.widened(map.axis, each.halos[at.axis])
                                  : at.continued(map.axis, map.step, map.divisor);
      if (const trail* known = through(each.value)) {
        consistent = consistent && (*known == onward || !is_internal(each));
      } else {
        values_.emplace_back(each.value, onward);
      }
    });
    return consistent;
  }

  std::optional<trail> arriving_at(const stage& member) const {
    std::optional<trail> found;
    for_each_port(member, [&](const port& each) {
      const trail* known = through(each.value);
      if (known == nullptr || (found && !is_internal(each))) return;
      for (int axis = 0; axis < member.domain.rank(); ++axis) {
        const axis_map& map = each.map[axis];
        if (each.splits(axis) && map.axis == known->axis) {
          found = known->continued(axis, map.divisor, map.step);
        }
      }
    });
    return found;
  }

  const graph& stages_;
  std::span<const stage* const> members_;
  std::vector<trail> trails_;
  std::vector<std::pair<value_id, trail>> values_;
  bool is_summed_ = false;
};

/// The fewest indices of the first stage that are whole granules in every stage, or `extent`.
index_t step_of(std::span<const stage* const> members, const std::vector<trail>& trails,
                index_t extent, bool is_summed) {
  index_t step = 1;
  for (std::size_t k = 0; k < members.size() && step < extent; ++k) {
    if (trails[k].axis < 0) continue;
    const tile_wishes& wishes = members[k]->wishes;
    const index_t whole = trails[k].denominator * (is_summed ? wishes.granule_on(trails[k].axis)
                                                             : wishes.granule[trails[k].axis]);
    const index_t needed = whole / std::gcd(trails[k].numerator, whole);
    if (__builtin_mul_overflow(step / std::gcd(step, needed), needed, &step)) return extent;
  }
  return std::min(step, extent);
}

/// The bytes of `through` that one tile touches.
index_t touched_bytes(const graph& stages, const port& through, const per_axis<cut>& cuts,
                      const per_axis<loop>& loops) {
  const value& touched = stages[through.value];
  return volume(tile_shape(touched.memory.shape, through, cuts, loops)) * touched.element_bytes;
}

/// Adds the loop along these trails, unless it has one step or an axis that another loop has.
bool add_loop(loop_nest& nest, std::span<const stage* const> members,
              const std::vector<trail>& trails, index_t extent, bool is_summed) {
  const index_t step = step_of(members, trails, extent, is_summed);
  loop found{.count = ceil_div(extent, step), .is_summed = is_summed};
  if (found.count <= 1) return false;
  for (std::size_t k = 0; k < members.size(); ++k) {
    if (std::ranges::count(nest.cuts[k], trails[k].axis, &cut::axis) > 0) return false;
  }
  const index_t heaviest = std::ranges::max(members, {}, &stage::weight)->weight;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const trail& at = trails[k];
    const index_t unit = step / at.denominator * at.numerator;
    nest.cuts[k].push_back(
        at.axis < 0 ? cut{.runs = turn::last}
                    : cut{at.axis, unit, turn::every, at.serves_halo, at.before, at.after});
    if (at.axis < 0 ||
        (members[k]->kind != role::product && members[k]->weight * minor_share < heaviest))
      continue;
    const tile_wishes& wishes = members[k]->wishes;
    const index_t for_overlap =
        (at.before + at.after) *
        (members[k]->kind == role::product ? product_tile_per_overlap : tile_per_overlap);
    found.least =
        std::max(found.least, ceil_div(std::max(wishes.least[at.axis], for_overlap), unit));
    found.preferred = std::max(found.preferred, ceil_div(wishes.preferred[at.axis], unit));
    found.is_firm = found.is_firm || (wishes.firm_axes >> at.axis & 1U) != 0;
  }
  found.tile = found.least = std::min(found.least, found.count);
  found.preferred = is_summed ? found.least : std::clamp(found.preferred, found.least, found.count);
  nest.loops.push_back(found);
  return true;
}

/// Stages outside a summed loop run after it, unless it needs their results. False if it needs the
/// sum itself.
bool order_around_sum(const graph& stages, std::span<const stage* const> members, loop_nest& nest) {
  for (std::size_t k = members.size(); k-- > 0;) {
    if (nest.cuts[k].back().runs == turn::last) continue;
    for (const port& input : members[k]->inputs) {
      const stage* const producer = stages[input.value].producer;
      if (!contains(members, producer)) continue;
      cut& at = nest.cuts.begin()[std::ranges::find(members, producer) - members.begin()].back();
      if (at.runs == turn::every && at.axis == producer->wishes.summed_axis) return false;
      if (at.runs == turn::last) at.runs = turn::first;
    }
  }
  return true;
}

}  // namespace

loop_nest find_loops(const graph& stages, std::span<const stage* const> members) {
  loop_nest nest{{}, std::vector<per_axis<cut>>(members.size())};
  const dims& domain = members.back()->domain;
  for (int axis = 0; axis < domain.rank(); ++axis) {
    if (domain[axis] <= members.back()->wishes.granule[axis]) continue;
    if (const auto trails = tracer(stages, members).follow(axis))
      add_loop(nest, members, *trails, domain[axis], false);
  }
  return nest;
}

void add_summed_loop(const graph& stages, std::span<const stage* const> members, loop_nest& nest) {
  for (std::size_t k = members.size(); k-- > 0;) {
    const int axis = members[k]->wishes.summed_axis;
    if (axis < 0) continue;
    const auto trails = tracer(stages, members).follow_sum(k);
    const auto is_reached = [](const trail& each) { return each.axis >= 0; };
    loop_nest longer = nest;
    if (trails && std::ranges::count_if(*trails, is_reached) > 1 &&
        add_loop(longer, members, *trails, members[k]->domain[axis], true) &&
        order_around_sum(stages, members, longer))
      return void(nest = std::move(longer));
  }
}

dims tile_shape(dims shape, const port& through, std::span<const cut> cuts,
                const per_axis<loop>& loops) {
  for (int k = 0; k < loops.rank(); ++k) {
    const cut& at = cuts.begin()[k];
    if (!through.splits(at.axis) && !through.slides(at.axis)) continue;
    const axis_map& map = through.map[at.axis];
    const halo by = through.slides(at.axis) ? through.halos[at.axis] : halo{map.step};
    const index_t own = (loops[k].tile * at.unit + at.before + at.after) / map.divisor;
    shape[map.axis] = std::min(shape[map.axis], own * by.stride + by.before + by.after);
  }
  return shape;
}

footprint tile_footprint(const schedule& plan, std::span<const stage* const> members,
                         const loop_nest& nest) {
  struct visit {
    value_id home;
    std::size_t first, last;  ///< Members
    index_t bytes;
  };
  std::vector<visit> visits;
  for (std::size_t k = 0; k < members.size(); ++k) {
    if (plan[*members[k]].idle) continue;
    for_each_port(*members[k], [&](const port& each) {
      const value_id home = plan.home_of(each.value);
      const auto known = std::ranges::find(visits, home, &visit::home);
      if (known == visits.end()) {
        visits.push_back({home, k, k, touched_bytes(*plan.of, each, nest.cuts[k], nest.loops)});
      } else {
        known->last = k;
      }
    });
  }
  footprint total;
  std::vector<index_t> changes(members.size() + 1);
  for (const visit& each : visits) {
    // A result that nothing reads still takes a tile.
    const value& held = (*plan.of)[each.home];
    if (each.first != each.last || (held.from == origin::computed && held.readers.empty())) {
      total.kept += each.bytes;
      changes[each.first] += each.bytes;
      changes[each.last + 1] -= each.bytes;
    } else if (members[each.first]->kind != role::product) {
      total.passing += each.bytes;
    }
  }
  for (index_t live = 0; const index_t change : changes)
    total.at_once = std::max(total.at_once, live += change);
  if (nest.loops.rank() > 0 && nest.loops.back().is_summed) total.at_once = total.kept;
  return total;
}

}  // namespace weft::detail
