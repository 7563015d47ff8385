// Completes a routine: simplifies its nests, orders its values, and gives each a place.
#pragma once

#include <weft/backend/routine/batch.hpp>

namespace weft::detail {

/// The most lanes that a routine's vectors have.
inline constexpr int most_routine_lanes = 16;

/// A larger result goes straight to its destination, if that overlaps nothing that is still to be
/// read. A smaller one is copied in less time than it takes to find that out.
inline constexpr index_t most_copied_bytes = 256;

/// Of each element, in multiply-adds: it is widened, and then added once or twice.
inline constexpr int statistic_cost = 4;

/// Whether every port runs through `outer` and `inner` as through one axis.
constexpr bool can_merge(const nest& loops, int outer, const axis_piece& inner) {
  for (int k = 0; k < loops.ports; ++k) {
    const nest_port& port = loops.port[k];
    if (port.divisor[outer] != 1 ||
        port.step[outer] * port.divisor[inner.axis] != port.step[inner.axis] * inner.extent)
      return false;
  }
  return true;
}

/// Appends the axes from `first` to `end`, in the order of one port's memory and merged where they
/// can be. There is always at least one.
constexpr int append_axes(const nest& loops, int first, int end, int leader, axis_piece* pieces,
                          int count) {
  const auto distance = [&](int axis) {
    const index_t step = loops.port[leader].step[axis];
    return step < 0 ? -step : step;
  };
  int order[max_axes]{};
  int sorted = 0;
  for (int axis = end - 1; axis >= first; --axis) {
    if (loops.extent[axis] == 1) continue;
    int place = sorted++;
    for (; place > 0 && distance(order[place - 1]) > distance(axis); --place)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  axis_piece inward[max_axes]{
      {sorted > 0 ? order[0] : 0, sorted > 0 ? loops.extent[order[0]] : 1, 1}};
  int last = 0;
  for (int k = 1; k < sorted; ++k) {
    if (can_merge(loops, order[k], inward[last])) {
      inward[last].extent *= loops.extent[order[k]];
    } else {
      inward[++last] = {order[k], loops.extent[order[k]], 1};
    }
  }
  while (last >= 0) pieces[count++] = inward[last--];
  return count;
}

constexpr void simplify(nest& loops) {
  axis_piece pieces[max_axes]{};
  const int kept = append_axes(loops, 0, loops.kept, 0, pieces, 0);
  const bool pools = loops.kind == nest_kind::product || loops.kind == nest_kind::statistic;
  remap(loops, pieces, kept,
        pools ? append_axes(loops, loops.kept, loops.rank, 1, pieces, kept) : kept);
}

/// Declines a destination that may overlap itself, which a plan then reports.
constexpr void check_destination(const nest& sink) {
  index_t reach = 0;
  for (int axis = sink.rank - 1; axis >= 0 && sink.extent[axis] > 1; --axis) {
    const index_t step =
        sink.port[0].step[axis] < 0 ? -sink.port[0].step[axis] : sink.port[0].step[axis];
    decline_unless(step > reach);
    reach += step * (sink.extent[axis] - 1);
  }
}

constexpr void assign_phases(routine& made) {
  bool is_early[most_routine_values]{};
  for (int k = made.steps - 1; k >= 0; --k) {
    const nest& loops = made.step[k];
    const int id = loops.port[0].value;
    if (loops.is_check() || is_early[id]) {
      for (int input = 0; input < loops.ports; ++input) is_early[loops.port[input].value] = true;
    }
    made.value[id].when = made.value[id].item_stride == 0
                              ? (is_early[id] ? phase::checks : phase::work)
                              : (is_early[id] ? phase::batch_checks : phase::batch_work);
  }
}

constexpr bool are_twins(const routine& made, const routine_value& a, const routine_value& b) {
  if (a.where != b.where || a.size != b.size || a.nests != b.nests || a.when != b.when ||
      a.item_stride != b.item_stride || a.where == home::literal) {
    return false;
  }
  for (int part = 0; part < a.nests; ++part) {
    const nest &x = made.step[a.first_nest + part], &y = made.step[b.first_nest + part];
    for (int k = 1; k < x.ports; ++k) {
      if (made.value[x.port[k].value].family != made.value[y.port[k].value].family) return false;
    }
    if (!same_work(x, y)) return false;
  }
  return true;
}

constexpr void find_families(routine& made) {
  for (int id = 1; id < made.values; ++id) {
    routine_value& each = made.value[id];
    each.family = id;
    for (int head = 1; head < id && each.family == id; ++head) {
      if (made.value[head].family != head || !are_twins(made, made.value[head], each)) continue;
      each.family = head;
      each.has_twins = made.value[head].has_twins = true;
      if (each.where == home::stack) each.twin_slot = made.slots++;
    }
  }
}

constexpr void lend_destinations(routine& made) {
  for (int k = 0; k < made.sinks; ++k) {
    const nest& sink = made.sink[k];
    const nest_port &to = sink.port[0], &from = sink.port[1];
    routine_value& source = made.value[from.value];
    const phase last = made.chunk > 0 ? phase::batch_work : phase::work;
    if (source.where == home::stack && source.when == last && !source.has_twins &&
        to.type == from.type && sink.rank == 1 && sink.extent[0] == source.size &&
        to.step[0] == 1 && from.step[0] == 1 &&
        (made.chunk > 0 || source.size * size_of(source.type) > most_copied_bytes)) {
      source.sink = k + 1;
    }
  }
}

constexpr void place_on_stack(routine& made) {
  for (int id = 1; id < made.values; ++id) {
    routine_value& each = made.value[id];
    if (each.where != home::stack) continue;
    nest& first = made.step[each.first_nest];
    first.has_slack = each.sink == 0 && first.volume(0, first.kept) == each.size;
    each.place = static_cast<word>(made.stack_bytes);
    made.stack_bytes += round_up((each.size + most_routine_lanes - 1) * size_of(each.type), 64);
  }
}

/// Twins count once, since they are usually copies of one subtree.
constexpr void add_up_work(routine& made) {
  for (int k = 0; k < made.steps; ++k) {
    const nest& loops = made.step[k];
    const int id = loops.port[0].value;
    const int cost = loops.kind == nest_kind::statistic ? statistic_cost : std::max(loops.cost, 1);
    if (made.value[id].family == id) made.work += loops.volume(0, loops.rank) * cost;
  }
  for (int k = 0; k < made.sinks; ++k) made.work += made.sink[k].volume(0, made.sink[k].rank);
}

constexpr void finish(routine& made) {
  cut_to_chunks(made);
  // Offsets within a vector are 32 bits wide.
  for (int id = 0; id < made.values; ++id) decline_unless(made.value[id].size < batch_mark / 2);
  for (int k = 0; k < made.steps; ++k) simplify(made.step[k]);
  for (int k = 0; k < made.sinks; ++k) {
    simplify(made.sink[k]);
    check_destination(made.sink[k]);
  }
  assign_phases(made);
  find_families(made);
  lend_destinations(made);
  place_on_stack(made);
  add_up_work(made);
}

}  // namespace weft::detail
