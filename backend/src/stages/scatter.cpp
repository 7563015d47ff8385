// The stage that adds updates to the entries of a table.
//
// A tile is a part of the table. It goes through all the indices in order and takes those that fall
// in it, so no two threads add to one element, and every sum has one order.
#include "stages/check.hpp"
#include "stages/lookup.hpp"

namespace weft::detail {
namespace {

// A tile has at least so many elements for each index that it must look at.
constexpr index_t elements_per_index = 8;

/// Its domain is the table's shape and then the axes of the indices, which it folds away.
class scatter_stage final : public stage {
 public:
  /// `operands` are the base, the updates and the indices, and perhaps a check of those.
  scatter_stage(std::pmr::memory_resource* arena, const dims& table,
                std::span<const operand> operands, int axis)
      : stage(arena, "scatter_add", operands[0].shape),
        rank_(table.rank()),
        axis_(axis),
        type_(operands[0].type) {
    for (const operand& each : operands) inputs.emplace_back(broadcast(each, domain));
    outputs.emplace_back().map = identity_map(table);
    prefer_rows_of(table);
    index_t count = 1;
    for (int own = rank_; own < domain.rank(); ++own) {
      outputs[0].map.push_back({});
      count *= wishes.granule[own] = domain[own];
    }
    const index_t entries = std::max<index_t>(table[axis], 1);
    const index_t width =
        std::max<index_t>(volume(shape_span(table).subspan(static_cast<std::size_t>(axis) + 1)), 1);
    wishes.least[axis] = std::max(wishes.least[axis], ceil_div(elements_per_index * count, width));
    wishes.preferred[axis] = std::max(wishes.preferred[axis], wishes.least[axis]);
    cost.cycles = 0.5 / static_cast<double>(entries) + 0.25 / static_cast<double>(count);
  }

  bool equals(const stage& other) const override {
    return static_cast<const scatter_stage&>(other).axis_ == axis_;
  }

  void run(const task& work) const override {
    const dims& to = work.strides(outputs[0]);
    std::byte* const table = work.address(outputs[0]);
    const auto is_zero = [](index_t first) { return first == 0; };
    if (std::byte* const base = work.address(inputs[0]);
        base != table && std::all_of(work.first.begin() + rank_, work.first.end(), is_zero))
      work.call.copy_box(shape_span(work.extent).first(static_cast<std::size_t>(rank_)), table, to,
                         base, work.strides(inputs[0]), outputs[0].element_bytes);
    if (volume(work.live) == 0) return;

    // The axes of the indices take the place of the table's, as they do in the updates.
    const auto as_updates = [&](dims all) {
      std::rotate(all.begin() + axis_, all.begin() + rank_, all.end());
      all.erase(axis_ + domain.rank() - rank_);
      return all;
    };
    const auto array = [&](const port& each) {
      return lookup_array{work.address(each), as_updates(work.strides(each))};
    };
    for_each_lookup(as_updates(work.live), array(inputs[1]), array(outputs[0]), array(inputs[2]),
                    to[axis_], inputs[2].element_bytes, [&](const lookup& pairs) {
                      work.call([pairs, this, scatter = work.call.copying().scatter,
                                 first = work.first[axis_], count = work.live[axis_]] {
                        scatter(pairs, first, count, count < domain[axis_], type_);
                      });
                    });
  }

 private:
  int rank_;  ///< Of the table
  int axis_;
  dtype type_;
};

}  // namespace

operand add_scatter(builder& into, const operand& base, const operand& indices,
                    const padded_operand& updates, int axis, bool checks) {
  if (volume(indices.shape) == 0) return base;
  operand table = base, terms = updates;
  for (const index_t extent : indices.shape) {
    table = with_axis(table, table.rank(), extent);
    terms = moved_last(terms, axis);
  }
  std::vector operands{table, with_axis(terms, axis, base.shape[axis]), indices};
  if (checks) {
    const checked_indices checked =
        add_index_check(into, "scatter_add", operands[2], base.shape[axis]);
    operands[2] = checked.positions;
    operands.push_back(checked.check);
  }
  stage& added = into.make<scatter_stage>(base.shape, operands, axis);

  // From an axis of the updates to that of the domain.
  const auto moved = [&](int own) {
    return own < axis                    ? own
           : own < axis + indices.rank() ? base.rank() + own - axis
                                         : own - indices.rank() + 1;
  };
  for (limit end : updates.padding) {
    // A stage's padding also tells what it leaves unread, but this one copies all of its base.
    if (end.rising_run > 0 || into[base.value].from != origin::input) continue;
    end.axis = moved(end.axis);
    end.batch_axis = moved(end.batch_axis);
    added.pad(end);
  }
  const operand whole = into.whole(base.value);
  added.inputs[0].is_updated =
      base.shape == whole.shape && base.map == whole.map && base.offset == whole.offset;
  if (added.inputs[0].is_updated)
    added.inputs[0].most_touched = added.outputs[0].most_touched = volume(updates.shape);
  return into.add(added, base.type, base.shape);
}

}  // namespace weft::detail
