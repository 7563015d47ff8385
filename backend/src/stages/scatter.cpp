// The stage that adds updates to the entries of a table.
//
// A tile is a part of the table. It goes through all the indices in order and takes those that fall
// in it, so no two threads add to one element, and every sum has one order.
#include "kernels/walk.hpp"
#include "stages/check.hpp"

namespace weft::detail {
namespace {

// A tile has at least so many elements for each index that it must look at.
constexpr index_t elements_per_index = 8;

/// Its domain is the table's shape and then an axis of updates, which it folds away.
class scatter_stage final : public stage {
 public:
  /// All operands have the domain's shape.
  scatter_stage(std::pmr::memory_resource* arena, const operand& base, const operand& updates,
                const checked_indices& indices, int axis)
      : stage(arena, "scatter_add", base.shape), axis_(axis), type_(base.type) {
    for (const operand& each : {base, updates, indices.positions, indices.check})
      inputs.emplace_back(broadcast(each, domain));
    dims table = domain;
    const index_t count = table.erase(table.rank() - 1);
    (outputs.emplace_back().map = identity_map(table)).push_back({});
    prefer_rows_of(table);
    wishes.granule.back() = count;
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
    const dims &to = work.strides(outputs[0]), &from = work.strides(inputs[1]);
    const int last = domain.rank() - 1;
    dims box = work.extent;
    box.erase(last);
    std::byte* const table = work.address(outputs[0]);
    if (std::byte* const base = work.address(inputs[0]); base != table)
      work.call.copy_box(box, table, to, base, work.strides(inputs[0]), outputs[0].element_bytes);

    const index_t entries = std::exchange(box[axis_], 1);
    walk others = walk::over(box, to, from);
    const walk_axis columns = others.take_best(
        [&](walk_axis each) { return each.axis > axis_ || domain[last] < each.extent ? 1 : 0; });
    const index_run indices{work.address(inputs[2]), work.strides(inputs[2])[last],
                            inputs[2].element_bytes};
    others.for_each([&] {
      const chosen_rows sums{{table + others.offset(to), to[axis_], to[columns.axis]}, indices};
      const block terms{work.address(inputs[1]) + others.offset(from), from[last],
                        from[columns.axis]};
      work.call([=, this, scatter = work.call.copying().scatter, first = work.first[axis_]] {
        scatter(sums, first, entries, terms, domain.back(), columns.extent, type_);
      });
    });
  }

 private:
  int axis_;
  dtype type_;
};

}  // namespace

operand add_scatter(builder& into, const operand& base, const operand& indices,
                    const operand& updates, int axis) {
  const dims count(1, volume(indices.shape));
  if (count[0] == 0) return base;
  const checked_indices checked =
      add_index_check(into, "scatter_add", add_reshape(into, indices, count), base.shape[axis]);
  dims flat = base.shape;
  flat[axis] = count[0];
  const operand terms =
      with_axis(moved_last(add_reshape(into, updates, flat), axis), axis, base.shape[axis]);
  stage& added =
      into.make<scatter_stage>(with_axis(base, base.rank(), count[0]), terms, checked, axis);
  const operand whole = into.whole(base.value);
  added.inputs[0].is_updated =
      base.shape == whole.shape && base.map == whole.map && base.offset == whole.offset;
  return into.add(added, base.type, base.shape);
}

}  // namespace weft::detail
