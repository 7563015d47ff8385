// The stage that looks up entries of a table.
#include "kernels/walk.hpp"
#include "stages/check.hpp"

namespace weft::detail {
namespace {

/// Its domain is the result's shape and then the table's selected axis, which it folds away.
class gather_stage final : public stage {
 public:
  gather_stage(std::pmr::memory_resource* arena, const operand& table, const operand& indices,
               const operand& check)
      : stage(arena, "gather", table.shape) {
    const int selected = domain.rank() - 1;
    inputs.emplace_back(table);
    inputs.emplace_back(indices);
    inputs.emplace_back(broadcast(check, domain));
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
    const dims &to = work.strides(outputs[0]), &from = work.strides(table),
               &chosen = work.strides(indices);
    const int selected = domain.rank() - 1;
    const auto is_lookup = [&](int axis) { return indices.map[axis].axis >= 0; };
    walk others(shape_span(work.extent).first(static_cast<std::size_t>(selected)),
                [&](int axis, walk_axis inner) {
                  return is_lookup(axis) == is_lookup(inner.axis) && walk::joins(to, axis, inner) &&
                         walk::joins(from, axis, inner) && walk::joins(chosen, axis, inner);
                });
    const walk_axis rows =
        others.take_best([&](walk_axis along) { return is_lookup(along.axis) ? along.extent : 0; });
    const walk_axis columns = others.take_best([&](walk_axis along) {
      return is_lookup(along.axis) ? 0
                                   : std::min(along.extent * rows.extent, elements_worth_a_call);
    });
    const bool is_tall = rows.extent > columns.extent;
    const index_t band = band_for(std::min(rows.extent, columns.extent));
    others.for_each_band(
        to, is_tall ? rows : columns, band, [&](const auto& offset, index_t count) {
          const block target{work.address(outputs[0]) + offset(to), to[rows.axis],
                             to[columns.axis]};
          const block source{work.address(table) + offset(from), from[selected],
                             from[columns.axis]};
          const index_run positions{work.address(indices) + offset(chosen), chosen[rows.axis],
                                    indices.element_bytes};
          work.call([=, gather = work.call.copying().gather, size = table.element_bytes] {
            gather(target, source, positions, is_tall ? count : rows.extent,
                   is_tall ? columns.extent : count, size);
          });
        });
  }
};

}  // namespace

operand add_gather(builder& into, const operand& table, const operand& indices, int axis) {
  operand positions = add_conversion(
      into, indices, compute_type(indices.type == dtype::boolean ? dtype::int32 : indices.type));
  const operand check = add_index_check(into, "gather", indices, table.shape[axis]);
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
  return into.add(into.make<gather_stage>(source, positions, check), table.type, shape);
}

}  // namespace weft::detail
