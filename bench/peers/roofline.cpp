// Measures the machine's peak multiply-add rate, and how fast it reads a workload's own memory.
#include "harness/timing.hpp"
#include "peers/parallel.hpp"
#include "peers/peers.hpp"

// One target, whatever -march=native allows. Highway 1.0.3 otherwise stops on the newest CPUs.
#ifndef HWY_COMPILE_ONLY_STATIC
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_DISABLE_PCLMUL_AES
#include <hwy/highway.h>

#include <map>

namespace bench {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> lanes;

/// Two multiply-add units with a latency of four need eight independent chains.
constexpr int chains = 12;
constexpr index_t steps = 1 << 16;

/// Noise only ever slows a trial, so the best is the truest.
double best_seconds(const action& run) {
  return std::min({time_calls(run, 0.001), time_calls(run, 0.001), time_calls(run, 0.001)});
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

/// Four streams at once keep more requests in flight than one does, but some CPUs prefetch one
/// better.
void sweep(memory_span memory, bool interleaved) {
  const std::size_t width = hn::Lanes(lanes);
  const std::size_t count = memory.size() / sizeof(float) / (4 * width);
  const std::size_t apart = interleaved ? count * width : width,
                    step = interleaved ? width : 4 * width;
  auto a = hn::Zero(lanes), b = a, c = a, d = a;
  const auto* place = reinterpret_cast<const float*>(memory.data());
  for (std::size_t i = 0; i < count; ++i, place += step) {
    a = hn::Xor(a, hn::LoadU(lanes, place));
    b = hn::Xor(b, hn::LoadU(lanes, place + apart));
    c = hn::Xor(c, hn::LoadU(lanes, place + 2 * apart));
    d = hn::Xor(d, hn::LoadU(lanes, place + 3 * apart));
  }
  [[maybe_unused]] volatile float sink = hn::GetLane(hn::Xor(hn::Xor(a, b), hn::Xor(c, d)));
}

/// Each thread reads its share of every buffer, until `bytes` are read.
double read_seconds(const std::vector<memory_span>& memory, std::size_t bytes, int threads,
                    bool interleaved) {
  constexpr std::size_t least_bytes = 16 << 20;  // Enough to hide the start of a parallel region
  const std::size_t repeats = least_bytes / bytes + 1;
  const auto read_share = [&](index_t thread) {
    std::size_t left = bytes;
    for (const memory_span whole : memory) {
      const std::size_t share =
          std::min(whole.size(), left) / static_cast<std::size_t>(threads) / 64 * 64;
      sweep(whole.subspan(static_cast<std::size_t>(thread) * share, share), interleaved);
      left -= std::min(whole.size(), left);
    }
  };
  const double seconds = best_seconds([&] {
    in_shares(threads, threads, [&](index_t thread, index_t) {
      for (std::size_t i = 0; i < repeats; ++i) read_share(thread);
    });
  });
  return seconds / static_cast<double>(repeats);
}

}  // namespace

double peak_flops(int threads) {
  wait_for_idle_workers();
  const double seconds = best_seconds([threads] {
    in_shares(threads, threads,
              [](index_t, index_t) { spin(std::make_integer_sequence<int, chains>()); });
  });
  // A busy host can spoil every trial of one call, so the best of the whole run counts.
  static std::map<int, double> best;
  const double rate = 2.0 * chains * steps * threads * static_cast<int>(hn::Lanes(lanes)) / seconds;
  return best[threads] = std::max({best[threads], best[1], rate});
}

double least_seconds(const cost& work, int element_bytes, const std::vector<memory_span>& memory,
                     int threads) {
  const double computing = work.flops * element_bytes / sizeof(float) / peak_flops(threads);
  const auto bytes = static_cast<std::size_t>(work.bytes);
  return std::max(computing, std::min(read_seconds(memory, bytes, threads, false),
                                      read_seconds(memory, bytes, threads, true)));
}

}  // namespace bench
