// The definitions of ops that move elements about. Each says where a result comes from.
#include <weft/reference/definitions.hpp>

#include <cmath>

namespace weft::detail::plain {

array define(const constant_op&, const outcome&, const array& x) { return x; }

array transposed(const array& x, const indices& order, const indices& shape) {
  return tabulate(shape, [&](const indices& at) {
    indices from(at.size());
    for (std::size_t axis = 0; axis < at.size(); ++axis) from[axis_in(at, order[axis])] = at[axis];
    return x[from];
  });
}

array define(const slice_op& op, const outcome& result, const array& x) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  const index_t extent = x.shape[axis];
  const index_t start = op.parameters.start + (op.parameters.start < 0 ? extent : 0);
  return tabulate(result.shape, [&](indices at) {
    at[axis] = std::clamp<index_t>(start, 0, extent - 1) + at[axis] * op.parameters.step;
    return x[at];
  });
}

array define(const windows_op& op, const outcome& result, const array& x) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  return tabulate(result.shape, [&](indices at) {
    at[axis] = at[axis] * op.parameters.step + at.back();
    at.pop_back();
    return x[at];
  });
}

namespace {

void check_entries(std::string_view who, const array& entries, index_t bound) {
  for (const double entry : entries.values) {
    if (entry < 0 || entry >= static_cast<double>(bound))
      fail(who, "index ", entry, " is outside [0, ", bound, ")");
  }
}

}  // namespace

array arranged(const array& x, const indices& sources, const indices& shape) {
  return tabulate(shape, [&](const indices& at) {
    indices from(x.shape.size());
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      for (std::size_t old = 0; old < from.size(); ++old)
        from[old] += ((sources[axis] >> old) & 1) * at[axis];
    }
    return x[from];
  });
}

array define(const pad_op& op, const outcome& result, const array& x, const array& value) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  const index_t last = x.shape[axis] - 1;
  return tabulate(result.shape, [&](indices at) {
    index_t& index = at[axis] -= op.parameters.before;
    if (op.parameters.mode == pad_mode::constant && (index < 0 || index > last))
      return value.values[0];
    if (op.parameters.mode == pad_mode::reflect && last > 0)
      index = last - std::abs(std::abs(index) % (2 * last) - last);
    index = std::clamp<index_t>(index, 0, last);
    return x[at];
  });
}

array define(const take_along_axis_op& op, const outcome& result, const array& x,
             const array& entries) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  check_entries(op.who, entries, x.shape[axis]);
  return tabulate(result.shape, [&](indices at) {
    at[axis] = static_cast<index_t>(entries[at]);
    return x[at];
  });
}

array define(const scatter_add_op& op, const outcome&, array base, const array& entries,
             const array& updates) {
  const std::size_t axis = axis_in(base.shape, op.parameters.axis);
  check_entries(op.name, entries, base.shape[axis]);
  indices shape = base.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)),
               entries.shape.begin(), entries.shape.end());
  const array offsets = tabulate(base.shape, [&](const indices& at) { return base.offset(at); });
  const array read =
      define(gather_op{{op.parameters.axis}}, {shape, dtype::int64}, offsets, entries);
  for_each_position(shape, [&](const indices& at) {
    base.values[static_cast<std::size_t>(read[at])] += updates[at];
  });
  return base;
}

array define(const gather_op& op, const outcome& result, const array& table, const array& entries) {
  const std::size_t axis = axis_in(table.shape, op.parameters.axis);
  check_entries(op.name, entries, table.shape[axis]);
  return tabulate(result.shape, [&](indices at) {
    const auto first = at.begin() + static_cast<std::ptrdiff_t>(axis);
    const auto last = first + std::ssize(entries.shape);
    const auto entry = static_cast<index_t>(entries[indices(first, last)]);
    at.insert(at.erase(first, last), entry);
    return table[at];
  });
}

array joined(const std::vector<array>& parts, int asked_axis, const indices& shape) {
  const std::size_t axis = axis_in(shape, asked_axis);
  return tabulate(shape, [&](indices at) {
    auto part = parts.begin();
    while (at[axis] >= part->shape[axis]) at[axis] -= part++->shape[axis];
    return (*part)[at];
  });
}

array define(const concat_op& op, const outcome& result, const array& a, const array& b) {
  return joined({a, b}, op.parameters.axis, result.shape);
}

namespace {

/// Marks as padding what lies at or beyond each sample's length.
void pad(std::string_view who, array& x, const array& lengths, int asked_axis) {
  for (std::size_t sample = 0; sample < lengths.values.size(); ++sample) {
    const double length = lengths.values[sample];
    if (length < 0 || !std::isfinite(length)) {
      fail(who, "the length at index ", sample, " is ", length);
    }
  }
  const std::size_t axis = axis_in(x.shape, asked_axis);
  x.padding.resize(x.values.size());
  for_each_position(x.shape, [&](const indices& at) {
    const double length = std::trunc(lengths[{at[axis == 0 ? 1 : 0]}]);
    if (static_cast<double>(at[axis]) >= length) x.padding[x.offset(at)] = true;
  });
}

}  // namespace

array define(const ragged_op& op, const outcome&, array x, const array& lengths) {
  pad(op.name, x, lengths, op.parameters.axis);
  return x;
}

array define(const causal_op&, const outcome&, array x, const array& offset) {
  x.padding.resize(x.values.size());
  for_each_position(x.shape, [&](const indices& at) {
    if (static_cast<double>(at.back() - at[at.size() - 2]) > offset.values[0])
      x.padding[x.offset(at)] = true;
  });
  return x;
}

array define(const causal_mask_op&, const outcome& result, const array& x, const array& offset) {
  const array padded = define(causal_op{}, result, x, offset);
  return tabulate(x.shape, [&](const indices& at) { return padded.is_live(at) ? x[at] : 0; });
}

array define(const sequence_mask_op& op, const outcome& result, array x, const array& lengths) {
  if (op.parameters.use_sequence_length) pad(op.name, x, lengths, op.parameters.axis);
  const double fill = rounded_to(result.type, op.parameters.value);
  return tabulate(x.shape, [&](const indices& at) { return x.is_live(at) ? x[at] : fill; });
}

}  // namespace weft::detail::plain
