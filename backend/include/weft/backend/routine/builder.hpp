// Builds a routine through the calls with which ops build a graph. Every value is flat memory, so
// an operand maps all its axes onto axis 0. Asking twice for the same work gives the same value.
#pragma once

#include <weft/backend/abi/number.hpp>
#include <weft/backend/abi/precision.hpp>
#include <weft/backend/abi/reshape.hpp>
#include <weft/backend/routine/nest.hpp>

namespace weft::detail {

struct routine_statistic {
  summary kind;
  dtype result;
  int fields;
  double epsilon;
};

struct routine_builder {
  constexpr int add_value(home where, dtype type, index_t size, word place) {
    decline_unless(size > 0);
    routine_value& added = made.value[made.values];
    added.where = where;
    added.type = type;
    added.size = size;
    added.place = place;
    return made.values++;
  }

  constexpr operand whole(int value, shape_span shape) const {
    operand x{.value = value,
              .type = made.value[value].type,
              .shape = shape,
              .map = {},
              .offset = {1, 0}};
    const dims strides = dense_strides(shape);
    for (int axis = 0; axis < x.rank(); ++axis)
      x.map.push_back(stretched({.axis = 0, .step = 1}, x.shape[axis], strides[axis]));
    return x;
  }

  /// The index on one axis of `shape`.
  static constexpr operand positions(shape_span shape, int axis) {
    operand x{.type = dtype::int32,
              .shape = shape,
              .map = {static_cast<int>(shape.size()), {}},
              .offset = {1, 0}};
    if (axis >= 0) x.map[axis] = stretched({.axis = 0, .step = 1}, x.shape[axis], 1);
    return x;
  }

  /// `x`, lined up with the last of `rank` axes.
  constexpr nest_port port_of(const operand& x, int rank) const {
    const routine_value& held = made.value[x.value];
    nest_port port{x.value, held.where, x.type, held.size, x.offset[0], {}, {}};
    for (int axis = 0, own = x.rank() - rank; axis < rank; ++axis, ++own) {
      const bool moves = own >= 0 && x.map[own].axis >= 0;
      port.step[axis] = moves ? x.map[own].step : 0;
      port.divisor[axis] = moves ? x.map[own].divisor : 1;
    }
    return port;
  }

  /// Starts a nest, whose first port is set once its result is known.
  constexpr nest& open(nest_kind kind, shape_span shape) {
    nest& loops = made.step[made.steps++] = {};
    loops.kind = kind;
    loops.ports = 1;
    for (const index_t extent : shape) loops.extent[loops.kept++] = extent;
    loops.rank = loops.kept;
    return loops;
  }

  constexpr void read(nest& loops, const operand& x) const {
    loops.port[loops.ports++] = port_of(x, loops.rank);
  }

  /// `moved` gives the axis of the nest that an axis of `x` became.
  constexpr void limit_by(nest& loops, const padded_operand& x, const auto& moved) const {
    const shape_span shape(loops.extent, static_cast<std::size_t>(loops.rank));
    for (const limit& end : x.padding) {
      read(loops, positions(shape, end.multiplier > 1 ? -1 : moved(end.axis)));
      operand lengths = positions(shape, end.batch_axis < 0 ? -1 : moved(end.batch_axis));
      lengths.value = end.lengths;
      read(loops, lengths);
      ++loops.limits;
    }
  }

  /// The value that the last `parts` nests write. `place(result, part)` gives the part of each.
  constexpr operand close(dtype type, shape_span shape, int parts, const auto& place) {
    const int id = add_value(home::stack, type, volume(shape), 0);
    const int first = made.steps - parts;
    made.value[id].first_nest = first;
    made.value[id].nests = parts;
    for (int part = 0; part < parts; ++part) {
      nest& loops = made.step[first + part];
      operand written = place(whole(id, shape), part);
      while (written.rank() < loops.rank) written = with_axis(written, written.rank(), 1);
      loops.port[0] = port_of(written, loops.rank);
    }
    for (int earlier = 1; earlier < id; ++earlier) {
      if (!same_value(made.value[earlier], made.value[id])) continue;
      made.steps = first;
      made.value[--made.values] = {};
      return whole(earlier, shape);
    }
    return whole(id, shape);
  }

  constexpr operand close(dtype type, shape_span shape) {
    return close(type, shape, 1, [](const operand& result, int) { return result; });
  }

  constexpr bool same_value(const routine_value& a, const routine_value& b) const {
    if (a.nests != b.nests) return false;
    for (int part = 0; part < a.nests; ++part) {
      const nest &x = made.step[a.first_nest + part], &y = made.step[b.first_nest + part];
      for (int k = 1; k < x.ports; ++k) {
        if (x.port[k].value != y.port[k].value) return false;
      }
      if (!same_work(x, y)) return false;
    }
    return true;
  }

  /// Keeps an operand, for a stand-in to name it by a number.
  constexpr int remember(const operand& x) {
    remembered[count] = port_of(x, x.rank());
    return count++;
  }

  constexpr operand recall(int number, shape_span shape) const {
    const nest_port& port = remembered[number];
    operand x{.value = port.value,
              .type = port.type,
              .shape = shape,
              .map = {},
              .offset = {1, port.offset}};
    for (int axis = 0; axis < x.rank(); ++axis) {
      x.map.push_back(port.step[axis] == 0 ? axis_map{}
                                           : axis_map{0, port.step[axis], port.divisor[axis]});
    }
    return x;
  }

  routine& made;
  nest_port remembered[most_routine_values];
  int count;
};

inline namespace WEFT_BUILD {

/// The caller's next word: a `home::leaf` or a `home::number`.
constexpr operand add_slot(routine_builder& into, home where, dtype type, shape_span shape) {
  const auto slot = static_cast<word>(into.made.slots++);
  return into.whole(into.add_value(where, type, checked_volume("fixed", shape), slot), shape);
}

constexpr operand add_literal(routine_builder& into, dtype type, word bits) {
  for (int id = 1; id < into.made.values; ++id) {
    const routine_value& known = into.made.value[id];
    if (known.where == home::literal && known.type == type && known.place == bits)
      return into.whole(id, {});
  }
  return into.whole(into.add_value(home::literal, type, 1, bits), {});
}

constexpr operand add_constant(routine_builder&, const operand& x) { return x; }

constexpr operand add_copy(routine_builder& into, const operand& x, dtype type) {
  into.read(into.open(nest_kind::copy, x.shape), x);
  return into.close(type, x.shape);
}

constexpr operand add_reshape(routine_builder& into, const operand& x, shape_span shape) {
  return reshaped(x, shape, [&](operand y, const runs& matched) {
    const auto merged = merged_as_view(y.shape, matched, y.map);
    if (!merged) return into.whole(add_copy(into, y, y.type).value, matched.extents);
    y.shape = matched.extents;
    y.map = *merged;
    return y;
  });
}

constexpr padded_operand add_conversion(routine_builder& into, padded_operand x, dtype type) {
  if (x.type != type) static_cast<operand&>(x) = add_copy(into, x, type);
  return x;
}

constexpr operand add_mask(routine_builder& into, const padded_operand& x, double fill) {
  const word bits =
      visit_dtype(x.type, [&]<class T>(T) { return to_word(number_as<T>("", fill)); });
  const operand padding = add_literal(into, x.type, bits);
  nest& loops = into.open(nest_kind::copy, x.shape);
  into.read(loops, x);
  into.read(loops, padding);
  into.limit_by(loops, x, [](int axis) { return axis; });
  return into.close(x.type, x.shape);
}

/// `who` must be a literal. The offset of a diagonal becomes a length for each row.
constexpr padded_operand add_padding(routine_builder& into, std::string_view who, padded_operand x,
                                     const operand& lengths, int axis) {
  const bool rises = lengths.rank() == 0;
  const dims shape(1, rises ? x.shape[axis - 1] : lengths.shape[0]);
  nest& loops = into.open(rises ? nest_kind::offsets : nest_kind::lengths, shape);
  loops.who = who.data();
  into.read(loops, lengths);
  into.read(loops, into.positions(shape, rises ? 0 : -1));
  x.padding.push_back(limit_of(x, into.close(dtype::int32, shape).value, axis, rises));
  return x;
}

constexpr operand add_product(routine_builder& into, const padded_operand& a,
                              const padded_operand& b, double alpha, precision /*allowed*/,
                              const routine_statistic& sum) {
  const int m = a.rank() - 2;
  const int n = m + 1;
  const int k = m + 2;
  operand left = with_axis(a, n, b.shape.back());
  operand right = with_axis(b, m, a.shape[m]);
  std::swap(right.map[n], right.map[k]);
  nest& loops = into.open(nest_kind::product, left.shape);
  loops.kept = k;
  loops.number = alpha;
  into.read(loops, left);
  into.read(loops, right);
  into.limit_by(loops, a, [&](int axis) { return axis == n ? k : axis; });
  into.limit_by(loops, b, [&](int axis) { return axis == m ? k : axis; });
  left.shape.erase(k);
  return into.close(sum.result, left.shape);
}

constexpr operand add_statistic(routine_builder& into, const padded_operand& x,
                                const grouping& groups, const routine_statistic& what) {
  nest& loops = into.open(nest_kind::statistic, x.shape);
  loops.statistic = what.kind;
  loops.number = what.epsilon;
  into.read(loops, x);
  into.limit_by(loops, x, [](int axis) { return axis; });

  axis_piece pieces[max_axes]{};
  dims shape, widths, kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    widths.push_back(groups.widths[axis] == grouping::whole ? x.shape[axis] : groups.widths[axis]);
    shape.push_back(x.shape[axis] / widths[axis]);
    if (shape[axis] == 1) continue;
    pieces[kept.rank()] = {axis, shape[axis], widths[axis]};
    kept.push_back(shape[axis]);
  }
  int rank = kept.rank();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (widths[axis] > 1) pieces[rank++] = {axis, widths[axis], 1};
  }
  remap(loops, pieces, kept.rank(), rank);

  loops.stride = volume(shape);
  if (what.fields > 1) shape.insert(0, what.fields);
  return into.close(what.result, shape, 1,
                    [&](const operand& all, int) { return into.whole(all.value, kept); });
}

constexpr operand add_sum(routine_builder& into, const padded_operand& x, const grouping& groups,
                          const routine_statistic& sum) {
  return add_statistic(into, x, groups, sum);
}

constexpr operand add_concat(routine_builder& into, std::span<const operand> parts, int axis) {
  dims shape = parts[0].shape;
  shape[axis] = 0;
  for (const operand& part : parts) {
    shape[axis] += part.shape[axis];
    into.read(into.open(nest_kind::copy, part.shape), part);
  }
  index_t end = 0;
  return into.close(parts[0].type, shape, static_cast<int>(parts.size()),
                    [&](const operand& all, int part) {
                      const index_t count = parts.begin()[part].shape[axis];
                      return sliced(all, axis, std::exchange(end, end + count), count, 1);
                    });
}

template <std::size_t Count>
constexpr operand add_total(routine_builder& into, std::array<operand, Count> arrays,
                            const routine_statistic& what) {
  for (operand& array : arrays) {
    const dtype type = Count == 1 ? array.type : dtype::float64;
    array = add_reshape(into, add_conversion(into, array, type), dims(1, volume(array.shape)));
  }
  const operand all = Count == 1 ? arrays[0] : add_concat(into, arrays, 0);
  return picked(add_statistic(into, all, {dims(1, grouping::whole)}, what), 0, 0);
}

constexpr operand add_gather(routine_builder& into, const operand& table, const operand& indices,
                             int axis) {
  nest& check = into.open(nest_kind::indices, indices.shape);
  check.who = "gather";
  check.bound = table.shape[axis];
  into.read(check, indices);
  operand chosen = into.close(dtype::int32, indices.shape);

  operand first = picked(table, axis, 0);
  for (int each = 0; each < indices.rank(); ++each)
    first = with_axis(first, axis + each, indices.shape[each]);
  for (int later = axis + 1; later < table.rank(); ++later)
    chosen = with_axis(chosen, chosen.rank(), 1);
  nest& loops = into.open(nest_kind::gather, first.shape);
  loops.stride = table.map[axis].step;
  loops.bound = table.shape[axis];
  into.read(loops, first);
  into.read(loops, chosen);
  return into.close(table.type, first.shape);
}

/// Sinks run last, and never read the caller's memory, which another may have written.
constexpr void add_sink(routine_builder& into, const operand& destination, const operand& source) {
  const bool is_leaf = into.made.value[source.value].where == home::leaf;
  const operand safe = is_leaf ? add_copy(into, source, destination.type) : source;
  nest& loops = into.open(nest_kind::copy, destination.shape);
  loops.port[0] = into.port_of(destination, loops.rank);
  into.read(loops, safe);
  decline_unless(loops.port[0].where == home::leaf);
  into.made.sink[into.made.sinks++] = into.made.step[--into.made.steps];
}

}  // namespace WEFT_BUILD
}  // namespace weft::detail
