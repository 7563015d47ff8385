// The stage that looks up entries of a table.
#include "stages/check.hpp"
#include "stages/lookup.hpp"
#include "stages/packed.hpp"

namespace weft::detail {
namespace {

/// Its domain is the result's shape and then the table's selected axis, which it folds away.
class gather_stage final : public stage {
 public:
  gather_stage(std::pmr::memory_resource* arena, std::string_view title, const operand& table,
               const operand& indices, const operand& check)
      : stage(arena, title, table.shape) {
    const int selected = domain.rank() - 1;
    inputs.emplace_back(table);
    inputs.emplace_back(indices);
    inputs.emplace_back(broadcast(check, domain));
    wishes.granule[selected] = domain[selected];
    cost.cycles /= static_cast<double>(domain[selected]);
    dims result = domain;
    result.erase(selected);
    prefer_rows_of(result);
    inputs[0].most_touched = volume(result);
    outputs.emplace_back();
    for (int axis = 0; axis < selected; ++axis) outputs[0].map.push_back({.axis = axis, .step = 1});
    outputs[0].map.push_back({});
  }

  bool equals(const stage&) const override { return true; }

  void run(const task& work) const override {
    const auto array = [&](const port& each) {
      return lookup_array{work.address(each), work.strides(each)};
    };
    dims box = work.extent;
    box.back() = 1;
    for_each_lookup(box, array(outputs[0]), array(inputs[0]), array(inputs[1]),
                    work.strides(inputs[0])[box.rank() - 1], inputs[1].element_bytes,
                    [&](const lookup& pairs) {
                      work.call([pairs, gather = work.call.copying().gather,
                                 size = inputs[0].element_bytes] { gather(pairs, size); });
                    });
  }
};

/// `table` has the result's shape and then the axis from which to choose. `checked` has the
/// result's rank.
operand add_choice(builder& into, std::string_view who, operand table, checked_indices checked) {
  dims shape = table.shape;
  shape.erase(shape.rank() - 1);
  table.shape.back() = std::max<index_t>(table.shape.back(), 1);
  const operand positions = broadcast(with_axis(checked.positions, shape.rank(), 1), table.shape);
  return into.add(into.make<gather_stage>(who, table, positions, checked.check), table.type, shape);
}

}  // namespace

operand add_gather(builder& into, const operand& table, const operand& indices, int axis) {
  if (const std::optional<operand> chosen = add_packed_gather(into, table, indices, axis))
    return *chosen;
  checked_indices checked = add_index_check(into, "gather", indices, table.shape[axis]);
  operand source = moved_last(table, axis);
  for (int k = 0; k < indices.rank(); ++k) source = with_axis(source, axis + k, indices.shape[k]);
  for (int k = axis + 1; k < table.rank(); ++k)
    checked.positions = with_axis(checked.positions, checked.positions.rank(), 1);
  for (int k = 0; k < axis; ++k) checked.positions = with_axis(checked.positions, 0, 1);
  return add_choice(into, "gather", source, checked);
}

operand add_slice_at(builder& into, const operand& x, int axis, const operand& position,
                     index_t count) {
  const operand start = add_position_check(into, "slice_at", position, count, x.shape[axis]);
  const operand slices = windowed(x, axis, count, x.shape[axis] - count + 1, 1);
  return add_choice(into, "slice_at", slices, {broadcast(start, dims(x.rank(), 1)), start});
}

operand add_lookup(builder& into, std::string_view who, const operand& table,
                   const operand& indices, int axis) {
  return add_choice(into, who, with_axis(moved_last(table, axis), axis, indices.shape[axis]),
                    add_index_check(into, who, indices, table.shape[axis]));
}

}  // namespace weft::detail
