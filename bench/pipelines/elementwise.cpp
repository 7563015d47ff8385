// Elementwise work with one result, with several, and with sums.
#include "problems/elementwise.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

job rectified(elementwise& p, const weft::options& options) {
  const auto a = flat(p.a), b = flat(p.b), c = flat(p.c);
  const auto y = weft::relu(a * b + c) * (a - b) + 0.5;
  return planned(weft::prepare(options, weft::into(flat(p.out), y)));
}

job repeating(repeated_leaves& p, const weft::options& options) {
  const auto y = polynomial{}(flat(p.a), flat(p.b), flat(p.c));
  return planned(weft::prepare(options, weft::into(flat(p.out), y)));
}

job adam_step(adam& p, const weft::options& options) {
  const auto g = flat(p.g);
  const auto m = p.beta1 * flat(p.m) + (1 - p.beta1) * g;
  const auto v = p.beta2 * flat(p.v) + (1 - p.beta2) * g * g;
  const auto w = flat(p.w) - p.rate * m / (weft::sqrt(v) + p.epsilon);
  return planned(weft::prepare(options, weft::into(flat(p.m), m), weft::into(flat(p.v), v),
                               weft::into(flat(p.w), w)));
}

job distances(two_distances& p, const weft::options& options) {
  const auto a = flat(p.a), b = flat(p.b);
  const weft::tensor_view<float, 0> squares(&p.squares, {}), magnitudes(&p.magnitudes, {});
  return planned(weft::prepare(options, weft::into(squares, weft::sum((a - b) * (a - b))),
                               weft::into(magnitudes, weft::sum(weft::abs(a - b)))));
}

const weft_entry elementwise_entry(rectified);
const weft_entry repeating_entry(repeating);
const weft_entry adam_entry(adam_step);
const weft_entry distances_entry(distances);

}  // namespace
}  // namespace bench
