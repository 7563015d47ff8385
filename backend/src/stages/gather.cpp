// The stage that looks up entries of a table.
#include "kernels/walk.hpp"
#include "stages/check.hpp"

namespace weft::detail {
namespace {

/// Its domain is the result's shape and then the table's selected axis, which it folds away.
class gather_stage final : public stage {
 public:
  gather_stage(std::pmr::memory_resource* arena, const operand& table, const operand& indices)
      : stage(arena, "gather", table.shape) {
    const int selected = domain.rank() - 1;
    inputs.emplace_back(table);
    inputs.emplace_back(indices);
    wishes.granule[selected] = domain[selected];
    cost.cycles /= static_cast<double>(domain[selected]);
    dims result = domain;
    result.erase(selected);
    prefer_rows_of(result);
    outputs.emplace_back();
    for (int axis = 0; axis < selected; ++axis) outputs[0].map.push_back({.axis = axis, .step = 1});
    outputs[0].map.push_back({});
  }

  bool equals(const stage&) const override { return true; }

  void run(const task& work) const override {
    const port& table = inputs[0];
    const port& indices = inputs[1];
    const int selected = domain.rank() - 1;
    dims lookups(selected, 1);
    dims entry(selected, 1);
    for (int axis = 0; axis < selected; ++axis) {
      (indices.map[axis].axis >= 0 ? lookups : entry)[axis] = work.extent[axis];
    }
    std::byte* to = work.address(outputs[0]);
    std::byte* from = work.address(table);
    const std::byte* positions = work.address(indices);
    walk each = walk::over(lookups, work.strides(indices), work.strides(outputs[0]));
    each.for_each([&] {
      const index_t index =
          *reinterpret_cast<const index_t*>(positions + each.offset(work.strides(indices)));
      work.call.copy_box(entry, to + each.offset(work.strides(outputs[0])),
                         work.strides(outputs[0]), from + index * work.strides(table)[selected],
                         work.strides(table), outputs[0].element_bytes);
    });
  }
};

}  // namespace

operand add_gather(builder& into, const operand& table, const operand& indices, int axis) {
  operand positions = add_check(into, "gather", indices, table.shape[axis]);
  operand source = table;
  const index_t entries = source.shape.erase(axis);
  const axis_map entry_map = source.map.erase(axis);
  for (int k = 0; k < indices.rank(); ++k) source = with_axis(source, axis + k, indices.shape[k]);
  const dims shape = source.shape;
  source.shape.push_back(std::max<index_t>(entries, 1));
  source.map.push_back(entry_map);
  while (positions.rank() < source.rank() - axis) {
    positions = with_axis(positions, positions.rank(), 1);
  }
  positions = broadcast(positions, source.shape);
  return into.add(into.make<gather_stage>(source, positions), table.type, shape);
}

}  // namespace weft::detail
