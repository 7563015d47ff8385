// Spells `pad` as a concat of views.
#include <weft/ops/views/pad.hpp>

namespace weft {
namespace detail {
namespace {

/// `x`, which turns round after every `run` elements, with `count` more at one end of `axis`.
operand mirrored(builder& into, operand x, int axis, index_t run, index_t count, bool in_front) {
  while (count > 0) {
    // Every step but the last adds whole runs, so that it ends at a turn.
    const index_t extent = x.shape[axis], taken = std::min(count, (extent - 1) / run * run);
    const operand image = sliced(x, axis, in_front ? taken : extent - 2, taken, -1);
    x = add_concat(into, in_front ? std::array{image, x} : std::array{x, image}, axis);
    count -= taken;
  }
  return x;
}

}  // namespace
}  // namespace detail

detail::dims pad_op::shape_for(detail::shape_span shape) const {
  using namespace detail;
  const auto [axis, before, after, mode] = parameters;
  dims result(shape);
  index_t& extent = result[checked_axis(name, axis, shape.size())];
  constexpr index_t most = index_t{1} << 56;
  if (std::min(before, after) < 0 || std::max(before, after) > most)
    fail(name, "the amounts ", before, " and ", after, " must be neither negative nor above 2^56");
  if (extent == 0 && mode != pad_mode::constant && before + after > 0)
    fail(name, "axis ", axis, " of shape ", shape, " is empty, so only a constant can pad it");
  extent += before + after;
  checked_volume(name, result);
  return result;
}

detail::operand pad_op::lower(const detail::lowering& context, const detail::operand& x,
                              const detail::operand& value) const {
  using namespace detail;
  const auto [asked_axis, before, after, mode] = parameters;
  const int axis = checked_axis(name, asked_axis, context.shape.size());
  const operand middle = add_conversion(context.into, x, context.type);
  const index_t extent = x.shape[axis];
  const bool reflects = mode == pad_mode::reflect && extent > 1;
  if (reflects && std::max(before, after) >= extent)
    return mirrored(context.into, mirrored(context.into, middle, axis, extent - 1, before, true),
                    axis, extent - 1, after, false);

  const auto border = [&](index_t count, index_t edge, index_t mirror) {
    if (reflects) return sliced(middle, axis, mirror, count, -1);
    dims shape = x.shape;
    shape[axis] = count;
    return broadcast(
        mode == pad_mode::constant || count == 0 ? value : sliced(middle, axis, edge, 1, 1), shape);
  };
  return add_concat(
      context.into,
      std::array{border(before, 0, before), middle, border(after, extent - 1, extent - 2)}, axis);
}

}  // namespace weft
