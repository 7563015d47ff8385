// Draws the data of a race, and times it.
#include "cliffs/race.hpp"

#include <algorithm>
#include <cmath>

#include "harness/timing.hpp"

namespace cliffs {
namespace {

constexpr int rounds = 7;
constexpr double turn_seconds = 0.002;
/// As a share of the largest result. Loose, since the loops add in float.
constexpr float tolerance = 5e-3F;

std::string spelled(const triple& x) { return weft::detail::text(x); }

}  // namespace

int race::draw_axis(int first) {
  const auto axis = static_cast<int>(draw(first, 2));
  note("axis " + std::to_string(axis));
  return axis;
}

triple race::draw_shape(index_t elements) {
  triple shape;
  for (index_t& extent : shape) extent = draw(0, 2) > 0 ? draw(1, 10) : 2 * draw(5, 50) + 1;
  shape[0] = std::max<index_t>(draw(elements / 2, 2 * elements) / (shape[1] * shape[2]), 1);
  std::ranges::shuffle(shape, random_);
  return shape;
}

grid race::draw_input(const triple& shape) {
  std::array<std::size_t, 3> order{0, 1, 2};
  triple steps{1, 1, 1};
  const index_t layout = draw(0, 3);
  if (layout == 2) std::ranges::shuffle(order, random_);
  if (layout == 3) steps.begin()[draw(0, 2)] = triple{-1, 2, 3}.begin()[draw(0, 2)];
  triple stored;
  for (std::size_t k = 0; k < 3; ++k) stored[k] = shape[order[k]] * std::abs(steps[k]);
  const grid whole = dense_input(stored);
  grid x{whole.data, shape, {}};
  for (std::size_t k = 0; k < 3; ++k) {
    x.strides[order[k]] = shape[order[k]] > 1 ? whole.strides[k] * steps[k] : 0;
    if (steps[k] < 0) x.data += whole.strides[k] * (stored[k] - 1);
  }
  note(spelled(shape) + (layout < 2 ? "" : " by " + spelled(x.strides)));
  return x;
}

grid race::dense_input(const triple& shape) {
  weft::tensor<float, 3>& values = floats_.emplace_back(shape);
  std::uniform_real_distribution<float> spread(-1, 2);
  std::ranges::generate(values, [&] { return spread(random_); });
  grid x{values.data(), shape, values.share().strides()};
  for (std::size_t k = 0; k < 3; ++k) x.strides[k] *= shape[k] > 1 ? 1 : 0;
  return x;
}

weft::tensor_view<std::int32_t, 1> race::integers(index_t count, index_t most) {
  auto& values = integers_.emplace_back(std::array{count});
  std::ranges::generate(values, [&] { return static_cast<std::int32_t>(draw(0, most)); });
  return values.share();
}

grid race::output(const triple& shape) { return out_ = dense_input(shape); }

outcome race::run(const weft::plan& plan, const std::function<void()>& loop) const {
  const std::span out(out_.data, static_cast<std::size_t>(view_of(out_).size()));
  loop();
  const std::vector expected(out.begin(), out.end());
  const float largest = std::abs(std::ranges::max(out, {}, [](float x) { return std::abs(x); }));
  std::ranges::fill(out, NAN);
  plan.run();
  const bool is_right = std::ranges::equal(out, expected, [&](float a, float b) {
    return std::abs(a - b) <= tolerance * std::max(largest, 1.0F);
  });

  // Noise only ever slows a turn, so each side's best is the truest.
  double ours = INFINITY, theirs = INFINITY;
  for (int round = 0; round < rounds; ++round) {
    ours = std::min(ours, bench::time_calls([&] { plan.run(); }, turn_seconds));
    theirs = std::min(theirs, bench::time_calls(loop, turn_seconds));
  }
  return {name_, theirs / ours, ours, explain(plan).scratch_bytes, is_right};
}

}  // namespace cliffs
