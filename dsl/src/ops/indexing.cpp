// Checks and lowers `gather` and `concat`.
#include <weft/ops/views/indexing.hpp>

namespace weft {

using namespace detail;

dims gather_op::shape_for(shape_span table, shape_span indices) const {
  int axis = checked_axis(name, parameters.axis, table.size());
  dims shape(table);
  const index_t entries = shape.erase(axis);
  for (const index_t extent : indices) shape.insert(axis++, extent);
  dims choices = shape;
  choices.push_back(entries);
  checked_volume(name, choices);
  return shape;
}

operand gather_op::lower(const lowering& context, const operand& table,
                         const operand& indices) const {
  const int axis = checked_axis(name, parameters.axis, static_cast<std::size_t>(table.rank()));
  return add_conversion(context.into, add_gather(context.into, table, indices, axis), context.type);
}

dims concat_op::shape_for(shape_span a, shape_span b) const {
  const int axis = checked_axis(name, parameters.axis, a.size());
  dims shape(a);
  dims other(b);
  shape[axis] = other[axis] += shape[axis];
  if (shape != other)
    fail(name, "shapes ", a, " and ", b, " may differ only on axis ", parameters.axis);
  checked_volume(name, shape);
  return shape;
}

operand concat_op::lower(const lowering& context, const operand& a, const operand& b) const {
  const std::array<operand, 2> parts{add_conversion(context.into, a, context.type),
                                     add_conversion(context.into, b, context.type)};
  return add_concat(context.into, parts, checked_axis(name, parameters.axis, context.shape.size()));
}

}  // namespace weft
