// The problems of samplers and embedding tables: the best of each row, scattered rows, rollouts.
#pragma once

#include "harness/problem.hpp"

#include <array>
#include <numbers>
#include <numeric>

namespace bench {

/// The positions of the `k` largest elements of each row, in order.
struct best_of_rows : array_problem<float> {
  struct spec {
    index_t rows, columns, k;

    spec small() const { return {few(rows), few(columns, 256), k}; }
  };

  explicit best_of_rows(const spec& s)
      : array_problem(s.rows * s.k), sizes(s), x(s.rows * s.columns, {1}) {}

  expectation expected(index_t i) override {
    const float* row = &x[i / sizes.k * sizes.columns];
    std::vector<index_t> order(static_cast<std::size_t>(sizes.columns));
    std::iota(order.begin(), order.end(), 0);
    const auto wanted = order.begin() + i % sizes.k;
    std::ranges::nth_element(order, wanted, {}, [&](index_t j) { return std::pair(-row[j], j); });
    return {static_cast<double>(*wanted)};
  }

  const spec sizes;
  const buffer<float> x;
};

/// Adds rows to a table, in place.
struct scattered_rows : problem {
  struct spec {
    index_t entries, rows, width;

    spec small() const { return {few(entries), few(rows), few(width)}; }
  };

  explicit scattered_rows(const spec& s)
      : sizes(s),
        table(s.entries * s.width),
        updates(s.rows * s.width, {1}),
        indices(s.rows,
                {2, 0.499 * static_cast<double>(s.entries), 0.5 * static_cast<double>(s.entries)}) {
  }

  void check(const action& run) override {
    const noise start{3};
    table.fill(start);
    run();
    for (const index_t i : sample_indices(table.size(), 2048)) {
      double sum = start(i);
      for (index_t row = 0; row < sizes.rows; ++row) {
        if (indices[row] == i / sizes.width) sum += updates[row * sizes.width + i % sizes.width];
      }
      require_close("table", i, table[i], {sum}, 1e-5);
    }
  }

  const spec sizes;
  buffer<float> table;
  const buffer<float> updates;
  const buffer<index_t> indices;
};

/// Philox4x32-10, so that every contender draws the same noise.
constexpr std::array<std::uint32_t, 4> philox(std::uint32_t counter, std::uint32_t key) {
  std::uint32_t a = counter, b = 0, c = 0, d = 0;
#pragma GCC unroll 10
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t left = a * std::uint64_t{0xD2511F53}, right = c * std::uint64_t{0xCD9E8D57};
    a = static_cast<std::uint32_t>(right >> 32) ^ b ^ (key + round * 0x9E3779B9);
    c = static_cast<std::uint32_t>(left >> 32) ^ d ^ (round * 0xBB67AE85);
    b = static_cast<std::uint32_t>(right);
    d = static_cast<std::uint32_t>(left);
  }
  return {a, b, c, d};
}

/// A unicycle under noisy controls. The answer is each rollout's softmax weight, times their count.
struct rollouts : array_problem<float> {
  struct spec {
    index_t count, steps;  ///< `steps` is a multiple of 4
    bool steps_first;

    spec small() const { return {few(count), steps, steps_first}; }
  };
  static constexpr float dt = 0.05F, speed_noise = 0.3F, turn_noise = 0.8F, goal_x = 2, goal_y = 1;
  static constexpr std::uint32_t speed_key = 1, turn_key = 2;

  explicit rollouts(const spec& s) : array_problem(s.count), sizes(s) {}

  expectation expected(index_t i) override {
    for (index_t k = std::ssize(powers_); k < sizes.count; ++k)
      powers_.push_back(std::exp(-cost_of(k)));
    return {powers_.begin()[i] / std::reduce(powers_.begin(), powers_.end()) *
            static_cast<double>(sizes.count)};
  }

  const spec sizes;

 private:
  static double normal(index_t position, std::uint32_t key) {
    const auto words = philox(static_cast<std::uint32_t>(position / 4), key);
    const auto unit = [&](index_t word) { return (words.begin()[word] >> 8) * 0x1p-24; };
    const double angle = 2 * std::numbers::pi * unit((position & 2) + 1);
    return std::sqrt(-2 * std::log(1 - unit(position & 2))) *
           (position % 2 == 0 ? std::cos(angle) : std::sin(angle));
  }

  double cost_of(index_t k) const {
    double yaw = 0, x = 0, y = 0, cost = 0;
    for (index_t t = 0; t < sizes.steps; ++t) {
      const index_t position = sizes.steps_first ? t * sizes.count + k : k * sizes.steps + t;
      const double stride = (1 + speed_noise * normal(position, speed_key)) * dt;
      yaw += turn_noise * dt * normal(position, turn_key);
      x += stride * std::cos(yaw);
      y += stride * std::sin(yaw);
      cost += (x - goal_x) * (x - goal_x) + (y - goal_y) * (y - goal_y);
    }
    return cost / static_cast<double>(sizes.steps);
  }

  std::vector<double> powers_;
};

}  // namespace bench
