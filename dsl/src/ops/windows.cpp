// Checks and lowers convolution and pooling, and their gradients.
#include <weft/ops/windows/gradients.hpp>
#include <weft/ops/windows/pool.hpp>

namespace weft {
namespace detail {
namespace {

// Keeps every position within 64 bits.
constexpr index_t largest_window_term = index_t{1} << 30;

const spatial& or_else(const spatial& given, const spatial& usual) {
  return given.has_value() ? given : usual;
}

}  // namespace

window_grid checked_grid(std::string_view who, shape_span images, const window_terms& terms) {
  window_grid grid{.axes = {}, .rank = static_cast<int>(images.size()) - 2};
  const int channel_axis = checked_axis(who, terms.axis, images.size());
  grid.channels_last = channel_axis == grid.rank + 1;
  if (channel_axis != 1 && !grid.channels_last)
    fail(who, "axis is ", terms.axis, "; the channels must lie on axis 1 or -1");

  for (int axis = 0; axis < grid.rank; ++axis) {
    const auto number = [&](std::string_view field, const spatial& given, index_t least) {
      if (given.count != 1 && given.count != grid.rank)
        fail(who, field, " has ", given.count,
             " numbers; give one for all spatial axes, or one for each of the ", grid.rank);
      const index_t value = (*given).begin()[given.count == 1 ? 0 : axis];
      if (value < least || value > largest_window_term)
        fail(who, field, " is ", *given, "; each must be from ", least, " to ",
             largest_window_term);
      return value;
    };
    window_axis& along = grid.axes.begin()[max_spatial_axes - grid.rank + axis];
    along = {.extent = images.begin()[axis + (grid.channels_last ? 1 : 2)],
             .taps = number("the kernel", terms.kernel, 1),
             .stride = number("stride", terms.stride, 1),
             .dilation = number("dilation", terms.dilation, 1),
             .before = number("padding", terms.padding, 0),
             .after = number("padding_end", or_else(terms.padding_end, terms.padding), 0)};
    const index_t padded = along.before + along.extent + along.after;
    const index_t room = padded - along.span() + (terms.ceil_mode ? along.stride - 1 : 0);
    if (along.extent == 0)
      fail(who, "spatial axis ", axis, " of shape ", images,
           " is empty; only the batch and the channels may be");
    if (room < 0) {
      fail(who, "a window that spans ", along.span(), " does not fit spatial axis ", axis,
           " of shape ", images, ", which is ", padded, " with its padding");
    }
    along.windows = room / along.stride + 1;
    if (terms.ceil_mode && along.position(along.windows - 1, 0) >= along.extent) --along.windows;
  }
  dims work = grid.shape_for(images[0], channels_of(images, grid));
  for (const window_axis& along : grid.axes) work.push_back(along.taps);
  checked_volume(who, work);
  return grid;
}

window_grid pooling_grid(std::string_view who, shape_span x, const pool_params& p) {
  if (!p.kernel.has_value()) fail(who, "kernel is required, as in {.kernel = 2}");
  return checked_grid(who, x,
                      {p.kernel, or_else(p.stride, p.kernel), p.padding, p.padding_end, p.dilation,
                       p.axis, p.ceil_mode});
}

operand lower_pooling(const lowering& context, const operand& x, const pool_params& parameters,
                      bool largest) {
  // Doubles hold every integer that pooling takes.
  const dtype type = context.type == dtype::float32 ? dtype::float32 : dtype::float64;
  const window_rule rule = largest                    ? window_rule::maximum
                           : parameters.count_padding ? window_rule::padded_mean
                                                      : window_rule::mean;
  const operand pooled = add_pooling(context.into, add_conversion(context.into, x, type),
                                     pooling_grid({}, x.shape, parameters), rule);
  return add_conversion(context.into, pooled, context.type);
}

operand filter_gradient_op::lower(const lowering& context, const operand& x,
                                  const padded_operand& g) const {
  const operand images = add_conversion(context.into, x, context.type);
  return add_filter_gradient(context.into, images, add_conversion(context.into, g, context.type),
                             forward.grid_for(x.shape, filters), forward.parameters.groups,
                             filters);
}

operand winners_op::lower(const lowering& context, const operand& x,
                          const padded_operand& source) const {
  const operand images = add_conversion(context.into, x, context.type);
  return add_winners(context.into, images, add_conversion(context.into, source, context.type), grid,
                     takes);
}

}  // namespace detail

detail::window_grid conv_op::grid_for(detail::shape_span x, detail::shape_span w) const {
  using namespace detail;
  const conv_params& p = parameters;
  const window_grid grid = checked_grid(
      name, x, {w.subspan(2), p.stride, p.padding, p.padding_end, p.dilation, p.axis, false});
  const index_t channels = channels_of(x, grid);
  if (p.groups < 1 || channels % p.groups != 0 || w[0] % p.groups != 0)
    fail(name, "groups is ", p.groups, "; it must divide the ", channels, " channels and the ",
         w[0], " filters");
  if (w[1] != channels / p.groups) {
    fail(name, "w of shape ", w, " reads ", w[1], " channels, but x of shape ", x, " with axis ",
         p.axis, " has ", channels / p.groups, " in each group");
  }
  checked_volume(name, std::array{x[0], grid.windows(), volume(w)});
  checked_volume(name, grid.shape_for(x[0], w[0]));
  return grid;
}

detail::operand conv_op::lower(const detail::lowering& context, const detail::operand& x,
                               const detail::operand& w) const {
  using namespace detail;
  const operand images = add_conversion(context.into, x, context.type);
  return add_convolution(context.into, images, add_conversion(context.into, w, context.type),
                         grid_for(x.shape, w.shape), parameters.groups, parameters.precision);
}

}  // namespace weft
