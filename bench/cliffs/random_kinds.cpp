// Each kind of op, and a few chains, on drawn shapes and layouts.
#include "cliffs/race.hpp"

namespace cliffs {
namespace {

using namespace weft;

auto vector_of(const grid& x) { return view(x.data, {x.shape[2]}); }

/// An input to go beside `x`, which half of the time is broadcast along an axis.
grid partner(race& r, const grid& x) {
  if (r.draw(0, 1) == 0) return r.draw_input(x.shape);
  return r.draw_input(with(x.shape, static_cast<int>(r.draw(0, 2)), 1));
}

outcome copying(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  return r.run(view_of(x), [&] { plain::copy(out, x); });
}

outcome arithmetic(race& r) {
  const grid x = r.draw_input(r.draw_shape()), y = partner(r, x), out = r.output(x.shape);
  return r.run(view_of(x) * view_of(y) + 1, [&] { plain::multiply_add(out, x, y); });
}

outcome exponential(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  return r.run(weft::exp(view_of(x)), [&] { plain::exp(out, x); });
}

outcome summing(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const grid out = r.output(with(x.shape, axis, 1));
  return r.run(sum(view_of(x), axes(axis)), [&] { plain::sum(out, x); });
}

outcome max_of_the_others(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int kept = r.draw_axis();
  const grid out = r.output(with({1, 1, 1}, kept, extent_of(x, kept)));
  return r.run(max(view_of(x), axes((kept + 1) % 3, (kept + 2) % 3)), [&] { plain::max(out, x); });
}

outcome spread(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const grid out = r.output(with(x.shape, axis, 1));
  return r.run(variance(view_of(x), axes(axis)), [&] { plain::variance(out, x, axis); });
}

outcome dot_products(race& r) {
  const grid x = r.draw_input(r.draw_shape()), y = partner(r, x);
  const int axis = r.draw_axis();
  const grid out = r.output(with(x.shape, axis, 1));
  return r.run(sum(view_of(x) * view_of(y), axes(axis)),
               [&] { plain::sum_of_products(out, x, y); });
}

outcome centring(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const int axis = r.draw_axis();
  return r.run(view_of(x) - mean(view_of(x), axes(axis), keepdims),
               [&] { plain::centre(out, x, axis); });
}

outcome softmaxes(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const int axis = r.draw_axis();
  return r.run(softmax(view_of(x), {.axis = axis}), [&] { plain::softmax(out, x, axis); });
}

outcome group_norms(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  index_t groups = r.draw(1, x.shape[1]);
  while (x.shape[1] % groups != 0) --groups;
  r.note(std::to_string(groups) + " groups");
  return r.run(group_norm(view_of(x), 1, 0, {.num_groups = static_cast<int>(groups)}),
               [&] { plain::group_norm(out, x, groups); });
}

outcome batch_norms(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const grid scale = r.dense_input({1, 1, x.shape[1]}), bias = r.dense_input(scale.shape);
  return r.run(batch_norm(view_of(x), vector_of(scale), vector_of(bias), 0, 1),
               [&] { plain::batch_norm(out, x, scale.data, bias.data); });
}

/// Any of the four extents may be the huge one. Half of the time the batch shares one b.
std::array<grid, 3> matrices(race& r) {
  const triple three = r.draw_shape(50'000);
  std::array<index_t, 4> all{three[0], three[1], three[2], r.draw(1, 10)};
  std::swap(all[3], all.begin()[r.draw(0, 3)]);
  const auto [batch, m, k, n] = all;
  return {r.draw_input({batch, m, k}), r.draw_input({r.draw(0, 1) == 0 ? 1 : batch, k, n}),
          r.output({batch, m, n})};
}

outcome products(race& r) {
  const std::array x = matrices(r);
  return r.run(gemm2(view_of(x[0]), view_of(x[1])), [&] { plain::product(x[2], x[0], x[1]); });
}

outcome dense_layers(race& r) {
  const std::array x = matrices(r);
  const grid bias = r.dense_input({1, 1, x[2].shape[2]});
  return r.run(relu(gemm2(view_of(x[0]), view_of(x[1])) + vector_of(bias)),
               [&] { plain::dense_layer(x[2], x[0], x[1], bias.data); });
}

outcome gathering(race& r) {
  const triple shape = r.draw_shape();
  const int axis = r.draw_axis();
  const grid out = r.output(shape);
  const grid x = r.draw_input(with(shape, axis, r.draw(1, extent_of(out, axis))));
  const auto indices = r.integers(extent_of(out, axis), extent_of(x, axis) - 1);
  r.note(std::to_string(indices.size()) + " indices");
  return r.run(gather(view_of(x), indices, {.axis = axis}),
               [&] { plain::gather(out, x, indices.data(), axis); });
}

outcome joining(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const grid y = r.draw_input(with(x.shape, axis, r.draw(1, extent_of(x, axis))));
  const grid out = r.output(with(x.shape, axis, extent_of(x, axis) + extent_of(y, axis)));
  return r.run(concat(view_of(x), view_of(y), {.axis = axis}),
               [&] { plain::concat(out, x, y, axis); });
}

outcome masking(race& r) {
  const grid x = r.draw_input(r.draw_shape()), out = r.output(x.shape);
  const int axis = r.draw_axis(1);
  const auto lengths = r.integers(x.shape[0], extent_of(x, axis));
  return r.run(sequence_mask(view_of(x), lengths, {.axis = axis}),
               [&] { plain::mask(out, x, lengths.data(), axis); });
}

outcome ragged_means(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis(1);
  const grid out = r.output(with(x.shape, axis, 1));
  const auto lengths = r.integers(x.shape[0], extent_of(x, axis));
  return r.run(mean(ragged(view_of(x), lengths, axis), axes(axis)),
               [&] { plain::ragged_mean(out, x, lengths.data(), axis); });
}

outcome window_maxima(race& r) {
  const grid x = r.draw_input(r.draw_shape());
  const int axis = r.draw_axis();
  const index_t size = r.draw(1, std::min<index_t>(extent_of(x, axis), 10)), step = r.draw(1, 3);
  r.note(std::to_string(size) + " every " + std::to_string(step));
  const grid out = r.output(with(x.shape, axis, (extent_of(x, axis) - size) / step + 1));
  return r.run(max(windows(view_of(x), axis, size, step), axes(3)),
               [&] { plain::window_max(out, x, axis, size, step); });
}

}  // namespace

std::vector<kind> random_kinds() {
  return {{"copy", copying},
          {"x * y + 1", arithmetic},
          {"exp", exponential},
          {"sum", summing},
          {"max, keeping", max_of_the_others},
          {"variance", spread},
          {"sum(x * y)", dot_products},
          {"x - mean(x)", centring},
          {"softmax", softmaxes},
          {"group_norm", group_norms},
          {"batch_norm", batch_norms},
          {"gemm2", products},
          {"relu(gemm2 + bias)", dense_layers},
          {"gather", gathering},
          {"concat", joining},
          {"sequence_mask", masking},
          {"ragged mean", ragged_means},
          {"max of windows", window_maxima}};
}

}  // namespace cliffs
