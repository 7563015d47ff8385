// A BERT encoder with masked mean pooling, as in all-MiniLM-L6-v2.
#pragma once

#include <weft/weft.hpp>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

namespace minilm {

using activations = weft::tensor<float, 3>;
using counts = weft::tensor<std::int64_t, 1>;

inline constexpr double norm_eps = 1e-12;

/// The tensors of one part of the model, whose names share a prefix.
struct part {
  weft::registers all;
  std::string prefix;

  part operator/(const std::string& name) const { return {all, prefix + name + "."}; }
  auto vector(const std::string& name) const { return all.get_converted<float, 1>(prefix + name); }
  auto matrix(const std::string& name) const { return all.get_converted<float, 2>(prefix + name); }
};

inline part layer_of(const weft::registers& weights, int index) {
  return part{weights, "encoder.layer."} / std::to_string(index);
}

inline int layer_count(const weft::registers& weights) {
  int count = 0;
  while (weights.contains(layer_of(weights, count).prefix + "output.dense.weight")) ++count;
  return count;
}

inline auto linear(const part& p) {
  return weft::gemm2(weft::constant(p.matrix("weight")), {.transpose_b = true}) |
         weft::add(p.vector("bias"));
}

inline auto norm(const part& p) {
  return weft::layer_norm(p.vector("weight"), p.vector("bias"), {.eps = norm_eps});
}

inline auto embed(const weft::tensor<std::int64_t, 2>& ids, const part& p) {
  const auto positions = p.matrix("position_embeddings.weight");
  if (ids.shape()[1] > positions.shape()[0]) {
    throw std::invalid_argument("the model takes at most " + std::to_string(positions.shape()[0]) +
                                " tokens, not " + std::to_string(ids.shape()[1]));
  }
  const auto sum = weft::gather(p.matrix("word_embeddings.weight"), ids) +
                   weft::slice(p.matrix("token_type_embeddings.weight"), 0, 0, 1) +
                   weft::slice(positions, 0, 0, ids.shape()[1]);
  return sum | norm(p / "LayerNorm");
}

/// With rows on axis 1, gemm2 treats the heads as a batch, and nothing needs transposing.
inline auto attend(const activations& x, const counts& lengths, int heads, const part& p) {
  const auto [batch, tokens, width] = x.shape();
  if (heads < 1 || width % heads != 0) {
    throw std::invalid_argument(std::to_string(heads) + " heads do not divide a width of " +
                                std::to_string(width));
  }
  const weft::index_t depth = width / heads;
  const auto split = weft::reshape({batch, tokens, heads, depth}) | weft::ragged(lengths, 1);
  const auto q = x | linear(p / "query") | split;
  const auto k = x | linear(p / "key") | split;
  const auto v = x | linear(p / "value") | split;
  const double scale = 1 / std::sqrt(static_cast<double>(depth));
  return weft::gemm2(q, k, {.transpose_b = true, .alpha = scale, .axis = 1}) |
         weft::ragged(lengths, 3) | weft::softmax() | weft::gemm2(v, {.axis = 1}) |
         weft::reshape(x.shape());
}

inline auto layer(const activations& x, const counts& lengths, int heads, const part& p) {
  const auto attended = attend(x, lengths, heads, p / "attention.self") |
                        linear(p / "attention.output.dense") | weft::add(x) |
                        norm(p / "attention.output.LayerNorm");
  return attended | linear(p / "intermediate.dense") | weft::gelu() | linear(p / "output.dense") |
         weft::add(attended) | norm(p / "output.LayerNorm");
}

inline auto pool(const activations& x, const counts& lengths) {
  const auto mean = weft::mean(weft::ragged(x, lengths, 1), weft::axes(1));
  const auto length = weft::sqrt(weft::sum(mean * mean, weft::axes(1), weft::keepdims));
  return mean / weft::maximum(length, norm_eps);
}

/// Plans the model once for a batch shape. Fill `ids` and `lengths`, run, and repeat.
class encoder {
 public:
  encoder(const weft::registers& weights, int heads, const weft::shape_t<2>& shape,
          const weft::options& options)
      : ids(shape), lengths({shape[0]}) {
    const auto embedded = embed(ids, {weights, "embeddings."});
    tokens = activations(embedded.shape());
    sentences = weft::tensor<float, 2>({shape[0], tokens.shape()[2]});

    // The mask that ends a plan lets every stage before it skip the padding.
    const auto mask = weft::sequence_mask(lengths, {.axis = 1});
    plans_.push_back(weft::prepare(options, weft::into(tokens, embedded | mask)));
    for (int index = 0; index < layer_count(weights); ++index) {
      const auto next = layer(tokens, lengths, heads, layer_of(weights, index));
      plans_.push_back(weft::prepare(options, weft::into(tokens, next | mask)));
    }
    plans_.push_back(weft::prepare(options, weft::into(sentences, pool(tokens, lengths))));
  }

  void run() {
    for (weft::plan& each : plans_) each.run();
  }

  const std::vector<weft::plan>& plans() const { return plans_; }

  weft::tensor<std::int64_t, 2> ids;  ///< [batch, tokens]; padding holds any valid id
  counts lengths;                     ///< [batch]
  activations tokens;                 ///< [batch, tokens, width]; padding comes out as 0
  weft::tensor<float, 2> sentences;   ///< [batch, width], each of unit length

 private:
  std::vector<weft::plan> plans_;
};

}  // namespace minilm
