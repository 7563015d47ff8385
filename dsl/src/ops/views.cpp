// The shape rules of views.
#include <weft/ops/views/views.hpp>

namespace weft {

using detail::checked_axis;
using detail::checked_volume;
using detail::fail;

void detail::resolve_reshape(shape_span from, std::span<index_t> to) {
  const dims asked(to);
  const auto unknown = std::ranges::find(to, -1);
  if (unknown != to.end()) *unknown = 1;
  if (std::ranges::any_of(to, [](index_t extent) { return extent < 0; })) {
    fail("reshape", "shape ", asked, " may have one extent of -1 and no other negative one");
  }
  const index_t known = checked_volume("reshape", to);
  if (unknown != to.end() && known > 0) *unknown = volume(from) / known;
  if (volume(to) != volume(from) || (unknown != to.end() && known == 0)) {
    fail("reshape", "shape ", from, " cannot become ", asked);
  }
}

detail::per_axis<int> detail::checked_permutation(shape_span order) {
  per_axis<int> axes;
  for (const index_t axis : order) {
    const int next = checked_axis("transpose", axis, order.size());
    if (std::ranges::count(axes, next) > 0) fail("transpose", "order ", order, " repeats an axis");
    axes.push_back(next);
  }
  return axes;
}

void detail::check_broadcast(shape_span from, shape_span to) {
  checked_volume("broadcast_to", to);
  if (!stretches_to(from, to)) {
    fail("broadcast_to", "shape ", from, " does not broadcast to ", to);
  }
}

slice_op::selection slice_op::select(detail::shape_span shape) const {
  const int axis = checked_axis(name, parameters.axis, shape.size());
  const index_t extent = shape[static_cast<std::size_t>(axis)];
  if (parameters.step == 0) fail(name, "step is 0");
  const index_t step = std::clamp(parameters.step, -extent - 1, extent + 1);
  const index_t lowest = step > 0 ? 0 : -1;
  const auto clipped = [&](index_t position) {
    return std::clamp(position < 0 ? position + extent : position, lowest, extent + lowest);
  };
  const index_t first = clipped(parameters.start);
  const index_t distance = (clipped(parameters.stop) - first) * (step > 0 ? 1 : -1);
  return {axis, first, detail::ceil_div(std::max<index_t>(distance, 0), std::abs(step))};
}

detail::operand slice_op::lower(const detail::lowering&, const detail::operand& x) const {
  const selection chosen = select(x.shape);
  return sliced(x, chosen.axis, chosen.first, chosen.count, parameters.step);
}

detail::dims windows_op::shape_for(detail::shape_span shape) const {
  const auto [axis, size, step] = parameters;
  detail::dims result(shape);
  index_t& extent = result[checked_axis(name, axis, shape.size())];
  if (size < 1 || step < 1) fail(name, "size ", size, " and step ", step, " must be positive");
  if (size > extent) fail(name, "size ", size, " exceeds axis ", axis, " of shape ", shape);
  extent = (extent - size) / step + 1;
  result.push_back(size);
  checked_volume(name, result);
  return result;
}

detail::operand windows_op::lower(const detail::lowering& context, const detail::operand& x) const {
  const int axis = checked_axis(name, parameters.axis, context.shape.size() - 1);
  return windowed(x, axis, context.shape[static_cast<std::size_t>(axis)], parameters.size,
                  parameters.step);
}

}  // namespace weft
