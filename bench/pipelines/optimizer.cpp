// The finite check over a list of gradients, alone and as part of an AdamW step.
#include "problems/optimizer.hpp"
#include "pipelines/entry.hpp"

namespace bench {
namespace {

template <class Gradient>
auto gradient_views(const gradient_problem<Gradient>& p) {
  std::vector<weft::tensor_view<const Gradient, 1>> views;
  for (const buffer<Gradient>& gradient : p.gradients) views.push_back(flat(gradient));
  return views;
}

template <class Gradient>
job check_finite(finite_check<Gradient>& p, const weft::options& options) {
  const weft::tensor_view<bool, 0> finite(&p.finite, {});
  return planned(
      weft::prepare(options, weft::into(finite, weft::multi_all_finite(gradient_views(p)))));
}

/// What passes between the two plans of a step.
struct step_state {
  weft::tensor<bool, 0> finite;
  weft::tensor<double, 0> norm;
  weft::tensor<float, 0> clip, step_size, correction;
};

template <class Parameter>
auto update(Parameter& p, const step_state& now) {
  using namespace adamw_settings;
  const auto g = flat(p.gradient) * now.clip;
  const auto m = beta1 * flat(p.m) + (1 - beta1) * g;
  const auto v = beta2 * flat(p.v) + (1 - beta2) * (g * g);
  const auto w = flat(p.w) * (1 - rate * decay) -
                 now.step_size * m / (weft::sqrt(v) * now.correction + epsilon);
  return std::tuple(weft::into(flat(p.m), m), weft::into(flat(p.v), v), weft::into(flat(p.w), w),
                    weft::into(flat(p.half_w), w));
}

template <class Gradient>
job adamw_step(adamw<Gradient>& p, const weft::options& options) {
  const auto state = std::make_shared<step_state>();
  const auto gradients = gradient_views(p);
  const job inspect =
      planned(weft::prepare(options, weft::into(state->finite, weft::multi_all_finite(gradients)),
                            weft::into(state->norm, weft::global_norm(gradients))));

  std::vector<decltype(update(p.parameters[0], *state))> updates;
  for (auto& parameter : p.parameters) updates.push_back(update(parameter, *state));
  const job apply = planned(weft::prepare(options, updates));

  const auto run = [=] {
    inspect.run();
    if (!state->finite()) return;
    const adamw_settings::scalars now(state->norm());
    state->clip() = now.clip;
    state->step_size() = now.step_size;
    state->correction() = now.correction;
    apply.run();
  };
  const cost &first = inspect.work, &second = apply.work;
  return {run,
          apply.label,
          {first.flops + second.flops, first.bytes + second.bytes,
           first.scratch_bytes + second.scratch_bytes}};
}

const weft_entry float_check(check_finite<float>);
const weft_entry half_check(check_finite<weft::float16>);
const weft_entry float_step(adamw_step<float>);
const weft_entry half_step(adamw_step<weft::float16>);

}  // namespace
}  // namespace bench
