// The definitions of slices whose position is in a tensor.
#include <weft/reference/definitions.hpp>

namespace weft::detail::plain {
namespace {

index_t start_of(std::string_view who, const array& position, index_t count, index_t extent) {
  const double start = position.values[0];
  if (start < 0 || start > static_cast<double>(extent - count))
    fail(who, "the position is ", start, "; the slice must start at 0 to ", extent - count);
  return static_cast<index_t>(start);
}

}  // namespace

array define(const slice_at_op& op, const outcome& result, const array& x, const array& position) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  const index_t start = start_of(slice_at_op::name, position, result.shape[axis], x.shape[axis]);
  return tabulate(result.shape, [&](indices at) {
    at[axis] += start;
    return x[at];
  });
}

array define(const update_at_op& op, const outcome& result, const array& x, const array& position,
             const array& values) {
  const std::size_t axis = axis_in(x.shape, op.parameters.axis);
  const index_t count = values.shape[axis];
  const index_t start = start_of(update_at_op::name, position, count, x.shape[axis]);
  return tabulate(x.shape, [&](indices at) {
    if (at[axis] < start || at[axis] >= start + count) return x[at];
    at[axis] -= start;
    return rounded_to(result.type, values[at]);
  });
}

}  // namespace weft::detail::plain
