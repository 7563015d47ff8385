// argmax, top_k, scatter_add and the rollouts of a controller.
#include "problems/sampling.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

job choose(best_of_rows& p, const weft::options& options) {
  const auto [rows, columns, k] = p.sizes;
  const auto x = weft::view(p.x.data(), {rows, columns});
  if (k == 1) return planned(weft::prepare(options, weft::into(flat(p.out), weft::argmax(x, 1))));
  return planned(weft::prepare(
      options, weft::into(weft::view(p.out.data(), {rows, k}), weft::top_k(x, k).indices)));
}

job scatter(scattered_rows& p, const weft::options& options) {
  const auto table = weft::view(p.table.data(), {p.sizes.entries, p.sizes.width});
  const auto updates = weft::view(p.updates.data(), {p.sizes.rows, p.sizes.width});
  job adding = planned(weft::prepare(
      options, weft::into(table, weft::scatter_add(table, flat(p.indices), updates))));
  // The roofline reads that much new memory, but the rows that are written have just been read.
  adding.work.bytes -= static_cast<double>(updates.size()) * sizeof(float);
  return adding;
}

job roll_out(rollouts& p, const weft::options& options) {
  using namespace weft;
  const auto [count, steps, steps_first] = p.sizes;
  const auto shape = steps_first ? std::array{steps, count} : std::array{count, steps};
  const int time = steps_first ? 0 : 1;
  const auto strides = (1 + p.speed_noise * random_normal(shape, p.speed_key)) * p.dt;
  const auto yaws = cumsum(p.turn_noise * p.dt * random_normal(shape, p.turn_key), time);
  const auto xs = cumsum(strides * cos(yaws), time);
  const auto ys = cumsum(strides * sin(yaws), time);
  const auto costs = mean(square(xs - p.goal_x) + square(ys - p.goal_y), time);
  return planned(prepare(options, into(flat(p.out), softmax(-costs) * count)));
}

const weft_entry choose_entry(choose);
const weft_entry scatter_entry(scatter);
const weft_entry rollouts_entry(roll_out);

}  // namespace
}  // namespace bench
