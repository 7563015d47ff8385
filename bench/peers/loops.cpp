// The loops round a product, other than the norms, and a bare read.
#include "peers/loops.hpp"

#include "peers/parallel.hpp"
#include "problems/optimizer.hpp"

#include <Eigen/Core>

#include <atomic>
#include <cstring>
#include <span>

namespace bench::loops {

job zero_padding(norm_problem& p, int threads) {
  const padding& mask = *p.mask;
  const index_t width = p.out.size() / (mask.batch() * mask.steps);
  return {[&p, &mask, width, threads = threads_for(p.out.size(), threads)] {
    in_shares(mask.batch(), threads, [&](index_t begin, index_t end) {
      for (index_t b = begin; b < end; ++b) {
        float* sequence = &p.out[b * mask.steps * width];
        std::fill(sequence + mask.lengths[b] * width, sequence + mask.steps * width, 0.0F);
      }
    });
  }};
}

job convolve(conv_norm_gelu& p, int threads, const multiplier& multiply) {
  const index_t rows = p.layout.samples * p.kernel, positions = p.layout.positions;
  const auto unfolded = std::make_shared<buffer<float>>(rows * positions);
  const auto unfold = [=, &p] {
    in_shares(rows, threads_for(unfolded->size(), threads), [&](index_t begin, index_t end) {
      for (index_t row = begin; row < end; ++row) {
        const float* from = &p.audio[row / p.kernel * p.length + row % p.kernel];
        float* to = &(*unfolded)[row * positions];
        for (index_t i = 0; i < positions; ++i) to[i] = from[i * p.stride];
      }
    });
  };
  return then({unfold}, multiply(p.gemm(unfolded->data()), threads));
}

job on_live_rows(token_norm& p, int threads, const multiplier& multiply) {
  const index_t steps = p.sequences.steps, inputs = p.gemm.k;
  const auto starts = std::make_shared<std::vector<index_t>>(1);
  for (index_t b = 0; b < p.sequences.batch(); ++b)
    starts->push_back(starts->back() + p.sequences.lengths[b]);
  const auto rows = std::make_shared<buffer<float>>(starts->back() * inputs);
  const auto products = std::make_shared<buffer<float>>(starts->back() * p.gemm.n);
  const auto gather = [=, &p] {
    in_turns(p.sequences.batch(), threads, [&](index_t b, int) {
      std::copy_n(&p.x[b * steps * inputs], p.sequences.lengths[b] * inputs,
                  &(*rows)[starts->begin()[b] * inputs]);
    });
  };
  product<float> packed = p.gemm;
  packed.a = rows->data();
  packed.c = products->data();
  packed.m = starts->back();
  packed.batch = 1;
  const job scatter = normalize_rows(p, threads, [=, &p](index_t row) {
    return &(*products)[(starts->begin()[row / steps] + row % steps) * p.gemm.n];
  });
  return then(then({gather}, multiply(packed, threads)), scatter);
}

folded_norm::folded_norm(const resnet_tail& p) : factor(p.gemm.n), offset(p.gemm.n) {
  for (index_t c = 0; c < p.gemm.n; ++c) {
    factor[c] = static_cast<float>(p.scale[c] / std::sqrt(p.variance[c] + p.epsilon));
    offset[c] = p.bias[c] - p.mean[c] * factor[c];
  }
}

job finish_tail(resnet_tail& p, int threads) {
  return {[&p, norm = std::make_shared<folded_norm>(p), threads] {
    in_shares(p.gemm.m, threads_for(p.out.size(), threads), [&](index_t begin, index_t end) {
      const index_t n = p.gemm.n;
      const auto array = [n](const float* data) { return Eigen::ArrayXf::Map(data, n); };
      const auto factor = array(norm->factor.data()), offset = array(norm->offset.data());
      for (index_t row = begin; row < end; ++row) {
        auto y = Eigen::ArrayXf::Map(&p.out[row * n], n);
        y = (y * factor + offset + array(&p.residual[row * n])).max(0.0F);
      }
    });
  }};
}

void softmax(const attention& p, index_t head, float* scores) {
  constexpr index_t lanes = Eigen::internal::packet_traits<float>::size;
  const index_t steps = p.shape.steps, live = p.live_keys(head);
  // Eigen takes the ends of an array one element at a time, so exp runs on into the padding.
  const index_t whole = std::min((live + lanes - 1) / lanes * lanes, steps);
  const auto scale = static_cast<float>(p.scale);
  for (float* row = scores; row != scores + steps * steps; row += steps) {
    auto weights = Eigen::ArrayXf::Map(row, whole);
    std::fill(row + live, row + whole, row[0]);
    weights = ((weights - weights.maxCoeff()) * scale).exp();
    std::fill(row + live, row + steps, 0.0F);
    weights *= 1 / weights.sum();
  }
}

namespace {

/// Reads the gradients as integers and keeps the largest, which is hidden behind the loads.
template <class Gradient, class Bits, Bits Infinity>
job bare_read(finite_check<Gradient>& p, int threads) {
  constexpr index_t piece_size = 1 << 16;  // Small enough to share out evenly
  std::vector<std::span<const Gradient>> pieces;
  for (const buffer<Gradient>& gradient : p.gradients) {
    for (index_t i = 0; i < gradient.size(); i += piece_size) {
      pieces.emplace_back(&gradient[i], std::min(piece_size, gradient.size() - i));
    }
  }
  return {[&p, pieces, threads] {
    std::atomic<bool> finite = true;
    in_shares(std::ssize(pieces), threads, [&](index_t begin, index_t end) {
      Bits largest = 0;
      for (const auto piece : std::span(pieces.begin() + begin, pieces.begin() + end)) {
        for (const Gradient& value : piece) {
          Bits bits;
          std::memcpy(&bits, &value, sizeof bits);  // g++ does not vectorize bit_cast of a class.
          largest = std::max(largest, static_cast<Bits>(bits & Infinity));
        }
      }
      if (largest == Infinity) finite = false;
    });
    p.finite = finite;
  }};
}

const entry<norm_silu> norm_entry("loops", normalize);
const entry<finite_check<float>> float_read("read", bare_read<float, std::uint32_t, 0x7F800000>);
const entry<finite_check<weft::float16>> half_read("read",
                                                   bare_read<weft::float16, std::uint16_t, 0x7C00>);

}  // namespace
}  // namespace bench::loops
