// A small causal transformer over bytes, and its training step as one plan.
#pragma once

#include <weft/weft.hpp>

#include <string>
#include <vector>

namespace train {

using weft::index_t;
using matrix = weft::tensor<float, 2>;
using half_matrix = weft::tensor<weft::float16, 2>;

inline constexpr int batch = 16, context = 64, symbols = 256, width = 64, heads = 4, layers = 2;
inline constexpr double rate = 3e-3, beta1 = 0.9, beta2 = 0.99, epsilon = 1e-8, decay = 0.01;

/// The optimizer's state for one matrix. The model reads a half-precision copy of `master`.
struct parameter {
  std::string name;
  matrix master, m, v;
};

class trainer {
  enum : std::size_t { embedding, positions, output, first_layer };
  enum : std::size_t { query, key, value, mix, up, down, per_layer };

  auto block(const weft::expression auto& x, std::size_t layer) const {
    using namespace weft;
    const half_matrix* const w = &halves_[first_layer + layer * per_layer];
    const auto normal = rms_norm(x, 1);
    const auto split = [&](std::size_t which) {
      return gemm2(normal, w[which]) | reshape({batch, context, heads, -1}) |
             transpose({0, 2, 1, 3});
    };
    const auto scores = gemm2(split(query), split(key),
                              {.transpose_b = true, .alpha = 1 / std::sqrt(1.0 * width / heads)});
    const auto attended = gemm2(softmax(causal(scores)), split(value)) | transpose({0, 2, 1, 3}) |
                          reshape({batch, context, width});
    const auto h = x + gemm2(attended, w[mix]);
    return h + gemm2(gelu(gemm2(rms_norm(h, 1), w[up])), w[down]);
  }

  auto mean_loss() const {
    using namespace weft;
    const auto x = gather(halves_[embedding], inputs) + halves_[positions];
    const auto logits = gemm2(rms_norm(block(block(x, 0), 1), 1), halves_[output]);
    return mean(ragged(cross_entropy(logits, targets), lengths, 1));
  }

 public:
  trainer() {
    add("embedding", symbols, width);
    add("positions", context, width);
    add("output", width, symbols);
    for (int layer = 0; layer < layers; ++layer) {
      const std::string prefix = "layer" + std::to_string(layer) + '.';
      for (const char* name : {"query", "key", "value", "mix"}) add(prefix + name, width, width);
      add(prefix + "up", width, 4 * width);
      add(prefix + "down", 4 * width, width);
    }
    scale() = 1024;
  }

  /// Forward, backward, the finite check, clipping and AdamW. After an overflow it only halves the
  /// loss scale, which otherwise doubles every 200 updates.
  weft::plan prepare_step(const weft::options& options) {
    using namespace weft;
    for (std::size_t k = 0; k < parameters.size(); ++k) halves_[k] = parameters[k].master;
    const auto average = mean_loss();
    const auto slopes = grad(average * scale, halves_);
    const auto finite = multi_all_finite(slopes);
    const auto factor = 1 / maximum(cast<float>(global_norm(slopes)), scale);
    const auto count = updates + 1;
    const auto step_size = rate / (1 - pow(beta1, count));
    const auto correction = 1 / (1 - pow(beta2, count));

    const auto update = [&](std::size_t k) {
      parameter& p = parameters[k];
      const auto g = slopes[k] * factor;
      const auto m = where(finite, beta1 * p.m + (1 - beta1) * g, p.m);
      const auto v = where(finite, beta2 * p.v + (1 - beta2) * square(g), p.v);
      const auto master = where(
          finite, (1 - rate * decay) * p.master - step_size * m / (sqrt(v * correction) + epsilon),
          p.master);
      return std::tuple(into(p.m, m), into(p.v, v), into(p.master, master),
                        into(halves_[k], master));
    };
    std::vector<decltype(update(0))> writes;
    for (std::size_t k = 0; k < parameters.size(); ++k) writes.push_back(update(k));
    return prepare(
        options, into(loss, average), writes, into(updates, updates + finite),
        into(scale, scale * where(finite, where(remainder(count, 200) == 0, 2.0, 1.0), 0.5)));
  }

  weft::tensor<int, 2> inputs{{batch, context}}, targets{{batch, context}};
  weft::tensor<int, 1> lengths{{batch}};
  weft::tensor<float, 0> loss, scale, updates;
  std::vector<parameter> parameters;

 private:
  void add(const std::string& name, int rows, int columns) {
    const matrix zeros({rows, columns});
    parameters.push_back(
        {name, 0.05 * weft::random_normal({rows, columns}, parameters.size()), zeros, zeros});
    halves_.emplace_back(zeros);
  }

  std::vector<half_matrix> halves_;
};

}  // namespace train
