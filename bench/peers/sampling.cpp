// Plain loops and the standard algorithms for the sampling problems, and Eigen for the rollouts.
#include "problems/sampling.hpp"
#include "harness/suite.hpp"
#include "peers/parallel.hpp"

#include <Eigen/Core>

namespace bench {
namespace {

job choose(best_of_rows& p, int threads) {
  return {[&p, threads] {
    in_shares(p.sizes.rows, threads, [&](index_t begin, index_t end) {
      const index_t columns = p.sizes.columns, k = p.sizes.k;
      std::vector<int> order(k == 1 ? 1 : static_cast<std::size_t>(columns));
      for (index_t i = begin; i < end; ++i) {
        const float* row = &p.x[i * columns];
        if (k == 1) {
          float largest = row[order[0] = 0];
          for (int j = 1; j < columns; ++j) {
            if (row[j] > largest) largest = row[order[0] = j];
          }
        } else {
          std::iota(order.begin(), order.end(), 0);
          std::partial_sort(order.begin(), order.begin() + k, order.end(), [row](int a, int b) {
            return row[a] > row[b] || (row[a] == row[b] && a < b);
          });
        }
        std::transform(order.begin(), order.begin() + k, &p.out[i * k],
                       [](int j) { return static_cast<float>(j); });
      }
    });
  }};
}

/// Each thread owns a share of the table.
job scatter(scattered_rows& p, int threads) {
  return {[&p, threads] {
    in_shares(p.sizes.entries, threads, [&](index_t begin, index_t end) {
      const index_t width = p.sizes.width;
      for (index_t row = 0; row < p.sizes.rows; ++row) {
        if (p.indices[row] < begin || p.indices[row] >= end) continue;
        float* to = &p.table[p.indices[row] * width];
        const float* from = &p.updates[row * width];
#pragma omp simd
        for (index_t j = 0; j < width; ++j) to[j] += from[j];
      }
    });
  }};
}

using row_map = Eigen::Map<Eigen::ArrayXf>;
constexpr float full_turn = 2 * std::numbers::pi_v<float>;

/// Writes the normal numbers of the blocks from `begin` to `end`, a few hundred at a time.
template <bool WithEigen>
void draw(float* numbers, index_t begin, index_t end, std::uint32_t key) {
  constexpr int most_pairs = 512;
  Eigen::Array<float, most_pairs, 1> radii, angles, cosines, sines;
  for (; begin < end; begin += most_pairs / 2) {
    const index_t pairs = std::min<index_t>(most_pairs, 2 * (end - begin));
    for (index_t i = 0; i < most_pairs / 2; ++i) {
      const auto words = philox(static_cast<std::uint32_t>(begin + i), key);
      const auto unit = [](std::uint32_t word) {
        return static_cast<float>(static_cast<int>(word >> 8)) * 0x1p-24F;
      };
      radii.data()[2 * i] = 1 - unit(words[0]), angles.data()[2 * i] = full_turn * unit(words[1]);
      radii.data()[2 * i + 1] = 1 - unit(words[2]),
                           angles.data()[2 * i + 1] = full_turn * unit(words[3]);
    }
    if constexpr (WithEigen)
      radii = (-2 * radii.log()).sqrt(), cosines = angles.cos(), sines = angles.sin();
    for (index_t i = 0; i < pairs; ++i) {
      const float radius = WithEigen ? radii[i] : std::sqrt(-2 * std::log(radii[i]));
      numbers[4 * begin + 2 * i] = radius * (WithEigen ? cosines[i] : std::cos(angles[i]));
      numbers[4 * begin + 2 * i + 1] = radius * (WithEigen ? sines[i] : std::sin(angles[i]));
    }
  }
}

void cost_by_loops(rollouts& p, const float* speeds, const float* turns, index_t begin,
                   index_t end) {
  const auto [count, steps, steps_first] = p.sizes;
  for (index_t k = begin; k < end; ++k) {
    float yaw = 0, x = -p.goal_x, y = -p.goal_y, cost = 0;
    for (index_t t = 0; t < steps; ++t) {
      const index_t i = steps_first ? t * count + k : k * steps + t;
      const float stride = (1 + p.speed_noise * speeds[i]) * p.dt;
      yaw += p.turn_noise * p.dt * turns[i];
      x += stride * std::cos(yaw);
      y += stride * std::sin(yaw);
      cost += x * x + y * y;
    }
    p.out[k] = cost;
  }
}

/// Vectors run across the rollouts, whose states stay in L1.
void cost_by_eigen(rollouts& p, const float* speeds, const float* turns, index_t begin,
                   index_t end) {
  const index_t size = end - begin, steps = p.sizes.steps;
  Eigen::ArrayXf yaws = Eigen::ArrayXf::Zero(size), xs = yaws - p.goal_x, ys = yaws - p.goal_y,
                 strides(size);
  row_map costs(&p.out[begin], size);
  costs = 0;
  for (index_t t = 0; t < steps; ++t) {
    const auto take = [&](index_t first, auto apart) {
      using noise_map = Eigen::Map<const Eigen::ArrayXf, 0, decltype(apart)>;
      strides = (1 + p.speed_noise * noise_map(speeds + first, size, apart)) * p.dt;
      yaws += p.turn_noise * p.dt * noise_map(turns + first, size, apart);
    };
    p.sizes.steps_first ? take(t * p.sizes.count + begin, Eigen::Stride<0, 0>())
                        : take(begin * steps + t, Eigen::InnerStride<>(steps));
    xs += strides * yaws.cos();
    ys += strides * yaws.sin();
    costs += xs.square() + ys.square();
  }
}

template <bool WithEigen>
job roll_out(rollouts& p, int threads) {
  const index_t size = p.sizes.count * p.sizes.steps;
  return {[&p, threads, size, noise = std::make_shared<buffer<float>>(2 * size)] {
    float *speeds = noise->data(), *turns = speeds + size;
    in_shares(size / 4, threads, [&](index_t begin, index_t end) {
      draw<WithEigen>(speeds, begin, end, p.speed_key);
      draw<WithEigen>(turns, begin, end, p.turn_key);
    });
    in_shares(p.sizes.count, threads, [&](index_t begin, index_t end) {
      (WithEigen ? cost_by_eigen : cost_by_loops)(p, speeds, turns, begin, end);
    });
    row_map weights(p.out.data(), p.sizes.count);
    weights = ((weights.minCoeff() - weights) / static_cast<float>(p.sizes.steps)).exp();
    weights /= weights.mean();
  }};
}

const entry<best_of_rows> choose_entry("loop", choose);
const entry<scattered_rows> scatter_entry("loop", scatter);
const entry<rollouts> loops_entry("loop", roll_out<false>);
const entry<rollouts> eigen_entry("eigen", roll_out<true>);

}  // namespace
}  // namespace bench
