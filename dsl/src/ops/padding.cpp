// Checks and lowers `sequence_mask`, `ragged` and `causal`.
#include <weft/ops/padding/padding.hpp>

namespace weft {

void detail::check_lengths(std::string_view who, shape_span x, shape_span lengths, int axis) {
  const index_t samples = x[checked_axis(who, axis, x.size()) == 0 ? 1 : 0];
  if (lengths[0] != samples) {
    fail(who, "lengths has shape ", lengths, ", but shape ", x, " with axis ", axis, " has ",
         samples, " samples");
  }
}

detail::operand sequence_mask_op::lower(const detail::lowering& context, const detail::operand& x,
                                        const detail::operand& lengths) const {
  const detail::padded_operand values = add_conversion(context.into, x, context.type);
  if (!parameters.use_sequence_length) return values;
  const int axis = detail::checked_axis(name, parameters.axis, context.shape.size());
  return add_mask(context.into, add_padding(context.into, name, values, lengths, axis),
                  parameters.value);
}

detail::padded_operand ragged_op::lower(const detail::lowering& context,
                                        const detail::padded_operand& x,
                                        const detail::operand& lengths) const {
  const int axis = detail::checked_axis(name, parameters.axis, context.shape.size());
  return add_padding(context.into, name, x, lengths, axis);
}

detail::padded_operand causal_op::lower(const detail::lowering& context,
                                        const detail::padded_operand& x,
                                        const detail::operand& offset) {
  return add_padding(context.into, name, x, offset, x.rank() - 1);
}

detail::operand causal_mask_op::lower(const detail::lowering& context, const detail::operand& x,
                                      const detail::operand& offset) {
  return add_mask(context.into,
                  causal_op::lower(context, add_conversion(context.into, x, context.type), offset),
                  0);
}

}  // namespace weft
