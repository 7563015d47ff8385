// A small recurrent model over a stream, sample by sample, as an audio callback would run it: a GRU
// and a linear output. With static extents each step is one function, with no plan, heap or lock.
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <chrono>

namespace {

using weft::fixed, weft::index_t, weft::into, weft::slice;

constexpr index_t hidden = 16;

template <std::size_t Size>
std::array<float, Size> generated_array() {
  std::array<float, Size> values;
  std::ranges::copy(example::generated({Size}, -0.5, 0.5), values.begin());
  return values;
}

/// The gates lie side by side in the order reset, update, new, as in PyTorch.
struct weights {
  std::array<float, 3 * hidden> input = generated_array<3 * hidden>();
  std::array<float, 3 * hidden> input_bias = generated_array<3 * hidden>();
  std::array<float, 3 * hidden * hidden> state = generated_array<3 * hidden * hidden>();
  std::array<float, 3 * hidden> state_bias = generated_array<3 * hidden>();
  std::array<float, hidden> output = generated_array<hidden>();
};

float step(const weights& w, std::array<float, hidden>& state, float sample) {
  constexpr auto both_gates = slice<1, 0, 2 * hidden>();
  constexpr auto new_gate = slice<1, 2 * hidden, 3 * hidden>();

  const auto h = fixed<1, hidden>(state);
  const auto given = fixed<1, 3 * hidden>(w.input) * sample + fixed<3 * hidden>(w.input_bias);
  const auto kept = gemm2(h, fixed<hidden, 3 * hidden>(w.state)) + fixed<3 * hidden>(w.state_bias);
  const auto gates = sigmoid(both_gates(given) + both_gates(kept));
  const auto fresh = tanh(new_gate(given) + slice<1, 0, hidden>(gates) * new_gate(kept));
  const auto next = fresh + slice<1, hidden, 2 * hidden>(gates) * (h - fresh);

  float result = 0;
  const auto to_state = into(h, next);
  const auto to_result = into(fixed<1, 1>(&result), gemm2(next, fixed<hidden, 1>(w.output)));
  static_assert(weft::evaluates_statically<decltype(to_state), decltype(to_result)>);
  eval(to_state, to_result);
  return result;
}

double plain_step(const weights& w, std::array<double, hidden>& state, double sample) {
  constexpr std::size_t size = hidden;
  const auto given = [&](std::size_t n) { return w.input[n] * sample + w.input_bias[n]; };
  const auto kept = [&w, old = state](std::size_t n) {
    double sum = w.state_bias[n];
    for (std::size_t k = 0; k < size; ++k) sum += old[k] * w.state[k * 3 * size + n];
    return sum;
  };
  const auto gate = [&](std::size_t n) { return 1 / (1 + std::exp(-given(n) - kept(n))); };
  double result = 0;
  for (std::size_t n = 0; n < size; ++n) {
    const double fresh = std::tanh(given(2 * size + n) + gate(n) * kept(2 * size + n));
    state[n] = (1 - gate(size + n)) * fresh + gate(size + n) * state[n];
    result += state[n] * w.output[n];
  }
  return result;
}

void run() {
  using clock = std::chrono::steady_clock;
  const weights model;
  const auto stream = example::generated({48'000});
  weft::tensor<float, 1> output(stream.shape());
  weft::tensor<double, 1> expected(stream.shape());

  std::array<float, hidden> state{};
  std::chrono::duration<double, std::nano> total{}, worst{};
  for (index_t t = 0; t < stream.size(); ++t) {
    const clock::time_point start = clock::now();
    output(t) = step(model, state, stream(t));
    const decltype(total) taken = clock::now() - start;
    total += taken;
    worst = std::max(worst, taken);
  }
  std::cout << "a sample takes " << total.count() / static_cast<double>(stream.size())
            << " ns on average and " << worst.count()
            << " ns at worst, reading the clock and any interrupt included\n";

  std::array<double, hidden> plain_state{};
  for (index_t t = 0; t < stream.size(); ++t)
    expected(t) = plain_step(model, plain_state, stream(t));
  example::require_close("the output", output, expected, 1e-5);
}

}  // namespace

int main() { return example::exit_status(run); }
