// Measures the machine's peak multiply-add rate, and its bandwidth at each level of memory.
#include "harness/timing.hpp"
#include "peers/parallel.hpp"
#include "peers/peers.hpp"

// One target, whatever -march=native allows. Highway 1.0.3 otherwise stops on the newest CPUs.
#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#include <hwy/highway.h>

namespace bench {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> lanes;

/// Two multiply-add units with a latency of four need eight independent chains.
constexpr int chains = 12;
constexpr index_t steps = 1 << 16;

/// In turn: inside L1, inside L2, inside L3, and beyond.
constexpr index_t sweep_bytes[] = {16 << 10, 256 << 10, 4 << 20, 96 << 20};

/// Noise only ever slows a trial, so the best is the truest.
double best_seconds(const action& run) {
  double best = time_calls(run, 0.005);
  for (int trial = 0; trial < 8; ++trial) best = std::min(best, time_calls(run, 0.003));
  return best;
}

/// Makes the compiler produce `values`.
template <class... Vectors>
void keep(Vectors... values) {
  [[maybe_unused]] volatile float sink = (hn::GetLane(hn::SumOfLanes(lanes, values)) + ...);
}

template <class... Vectors>
void multiply_add(Vectors... sums) {
  const auto factor = hn::Set(lanes, 0.5F), term = hn::Set(lanes, 0.25F);
  for (index_t i = 0; i < steps; ++i) ((sums = hn::MulAdd(sums, factor, term)), ...);
  keep(sums...);
}

template <int... Chain>
void spin(std::integer_sequence<int, Chain...>) {
  multiply_add(hn::Iota(lanes, Chain)...);
}

/// Goes through four streams at once, which keeps more requests in flight than one does.
template <bool Write>
void sweep(float* data, index_t size) {
  const auto step = static_cast<index_t>(hn::Lanes(lanes));
  const index_t quarter = size / 4 / step * step;
  auto a = hn::Zero(lanes), b = a, c = a, d = a;
  const auto visit = [](auto& seen, float* place) {
    seen = hn::Xor(seen, hn::LoadU(lanes, place));
    if constexpr (Write) hn::StoreU(seen, lanes, place);
  };
  for (float* place = data; place != data + quarter; place += step) {
    visit(a, place);
    visit(b, place + quarter);
    visit(c, place + 2 * quarter);
    visit(d, place + 3 * quarter);
  }
  keep(hn::Xor(hn::Xor(a, b), hn::Xor(c, d)));
}

/// Bytes per second. Updating in place moves each byte twice.
template <bool Write>
double bandwidth(buffer<float>& data, int threads) {
  constexpr index_t least_elements = 4 << 20;  // Enough to hide the start of a parallel region
  const index_t repeats = std::max<index_t>(least_elements / data.size(), 1);
  const index_t share = data.size() / threads / 64 * 64;
  const double seconds = best_seconds([&] {
    in_shares(threads, threads, [&](index_t thread, index_t) {
      for (index_t i = 0; i < repeats; ++i) sweep<Write>(&data[thread * share], share);
    });
  });
  return (Write ? 2 : 1) * sizeof(float) * static_cast<double>(share * threads * repeats) / seconds;
}

}  // namespace

roofline measure_roofline(int threads) {
  wait_for_idle_workers();
  roofline result;
  const double seconds = best_seconds([threads] {
    in_shares(threads, threads,
              [](index_t, index_t) { spin(std::make_integer_sequence<int, chains>()); });
  });
  result.float_flops =
      2.0 * chains * steps * threads * static_cast<int>(hn::Lanes(lanes)) / seconds;
  for (const index_t bytes : sweep_bytes) {
    buffer<float> data(bytes / index_t{sizeof(float)});
    result.bandwidth[static_cast<double>(bytes)] =
        std::max(bandwidth<false>(data, threads), bandwidth<true>(data, threads));
  }
  return result;
}

}  // namespace bench
