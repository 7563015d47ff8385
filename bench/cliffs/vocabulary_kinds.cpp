// Searches, scans, indexing and windows, on drawn shapes and layouts.
#include "cliffs/race.hpp"

namespace cliffs {
namespace {

using namespace weft;

outcome best_positions(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const grid out = r.output(with(x.shape, axis, 1));
  return r.run(argmax(view_of(x), axis), [&] { plain::argmax(out, x, axis); });
}

outcome best_values(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const index_t k = r.draw(1, std::min<index_t>(extent_of(x, axis), 10));
  r.note("k " + std::to_string(k));
  const grid out = r.output(with(x.shape, axis, k));
  return r.run(top_k(view_of(x), k, {.axis = axis}).values, [&] { plain::top_k(out, x, axis); });
}

outcome running_sums(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const int axis = r.draw_axis();
  return r.run(cumsum(view_of(x), axis), [&] { plain::cumsum(out, x, axis); });
}

outcome taking(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const int axis = r.draw_axis();
  const auto indices = r.integers(view_of(out).size(), extent_of(x, axis) - 1);
  return r.run(take_along_axis(view_of(x), view(indices.data(), out.shape), {.axis = axis}),
               [&] { plain::take_along_axis(out, x, indices.data(), axis); });
}

outcome scattering(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const grid out = r.output(with(x.shape, axis, r.draw(1, extent_of(x, axis))));
  const auto indices = r.integers(extent_of(x, axis), extent_of(out, axis) - 1);
  r.note(std::to_string(extent_of(out, axis)) + " entries");
  return r.run(scatter_add(broadcast_to(0.0F, out.shape), indices, view_of(x), {.axis = axis}),
               [&] { plain::scatter_add(out, x, indices.data(), axis); });
}

outcome padding(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const index_t border = r.draw(1, 3);
  r.note("by " + std::to_string(border));
  const grid out = r.output(with(x.shape, axis, extent_of(x, axis) + 2 * border));
  return r.run(pad(view_of(x), axis, border, border), [&] { plain::pad(out, x, axis, border); });
}

/// Windows along the last axis of [N, C, length], which one time in four are long.
plain::sliding draw_windows(race& r, const grid& x) {
  const index_t taps = r.draw(1, std::min<index_t>(x.shape[2], r.draw(0, 3) == 0 ? 128 : 7));
  const plain::sliding by{taps, r.draw(1, 2), r.draw(0, taps / 2)};
  r.note(detail::text(taps, " every ", by.stride, ", padding ", by.padding));
  return by;
}

triple slid(const grid& x, index_t channels, const plain::sliding& by) {
  return {x.shape[0], channels, (x.shape[2] + 2 * by.padding - by.taps) / by.stride + 1};
}

outcome convolving(race& r) {
  const grid x = r.draw_input(r.draw_shape(50'000));
  const plain::sliding by = draw_windows(r, x);
  const index_t groups = r.draw(0, 1) == 0 ? x.shape[1] : 1,
                filters = groups > 1 ? groups : r.draw(1, 10);
  r.note(detail::text(filters, " filters in ", groups, " groups"));
  const grid w = r.dense_input({filters, x.shape[1] / groups, by.taps}),
             out = r.output(slid(x, filters, by));
  return r.run(
      conv(view_of(x), view_of(w), {.stride = by.stride, .padding = by.padding, .groups = groups}),
      [&] { plain::conv(out, x, w, by); });
}

outcome pooling(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const plain::sliding by = draw_windows(r, x);
  const grid out = r.output(slid(x, x.shape[1], by));
  return r.run(average_pool(view_of(x), {by.taps, by.stride, by.padding}),
               [&] { plain::average_pool(out, x, by); });
}

}  // namespace

std::vector<kind> vocabulary_kinds() {
  return {{"argmax", best_positions},  {"top_k", best_values},      {"cumsum", running_sums},
          {"take_along_axis", taking}, {"scatter_add", scattering}, {"pad", padding},
          {"conv", convolving},        {"average_pool", pooling}};
}

}  // namespace cliffs
