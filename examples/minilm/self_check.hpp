// Checks the encoder's results and its costs on a small generated model.
#pragma once

#include "plain.hpp"
#include "support/checks.hpp"

namespace minilm::self_check {

using example::generated;
using example::require;
using weft::index_t;

// Narrow and long, so that the scores would outweigh everything else that a plan holds.
inline constexpr int layers = 2, heads = 4, width = 32, inner_width = 80;
inline constexpr int vocabulary = 50, batch = 6, tokens = 256;

inline weft::registers generated_weights() {
  std::vector<weft::registers::value_type> all = {
      {"embeddings.word_embeddings.weight", generated({vocabulary, width})},
      {"embeddings.token_type_embeddings.weight", generated({2, width})},
      {"embeddings.position_embeddings.weight", generated({tokens + 3, width})}};
  const auto add_norm = [&](const std::string& name) {
    all.emplace_back(name + ".LayerNorm.weight", generated({width}, 0.5, 1.5));
    all.emplace_back(name + ".LayerNorm.bias", generated({width}));
  };
  const auto add_linear = [&](const std::string& name, int from, int to) {
    all.emplace_back(name + ".weight", generated({to, from}, -0.3, 0.3));
    all.emplace_back(name + ".bias", generated({to}));
  };
  add_norm("embeddings");
  for (int index = 0; index < layers; ++index) {
    const std::string layer = layer_of({}, index).prefix;
    for (const char* name : {"self.query", "self.key", "self.value", "output.dense"}) {
      add_linear(layer + "attention." + name, width, width);
    }
    add_norm(layer + "attention.output");
    add_linear(layer + "intermediate.dense", width, inner_width);
    add_linear(layer + "output.dense", inner_width, width);
    add_norm(layer + "output");
  }
  return weft::registers(std::move(all));
}

inline void check_results(const encoder& model, const weft::registers& weights) {
  weft::tensor<double, 3> each_token(model.tokens.shape());
  weft::tensor<double, 2> each_sentence(model.sentences.shape());
  for (index_t b = 0; b < batch; ++b) {
    const auto* first = &model.ids(b, 0);
    const plain::matrix alone = plain::encode(weights, heads, {first, first + model.lengths(b)});
    std::ranges::copy(alone, &each_token(b, 0, 0));
    std::ranges::copy(plain::pool(alone), &each_sentence(b, 0));
  }
  example::require_close("tokens", model.tokens, each_token, 1e-4);
  example::require_close("sentences", model.sentences, each_sentence, 1e-5);
}

inline void check_costs(const encoder& model) {
  constexpr index_t score_bytes = index_t{batch} * heads * tokens * tokens * sizeof(float);
  index_t gemm_flops = 0;
  for (const weft::plan& each : model.plans()) {
    const weft::explanation report = weft::explain(each);
    require(report.scratch_bytes < score_bytes / 2, "attention holds no full score tensor");
    gemm_flops += report.gemm_flops;
  }
  index_t live_flops = 0;
  for (const index_t n : model.lengths) {
    const index_t projections = n * width * (4 * width + 2 * inner_width);
    const index_t attention = 2 * n * n * width;
    live_flops += layers * 2 * (projections + attention);
  }
  std::cout << gemm_flops << " flops in products; the live tokens need " << live_flops << '\n';
  require(gemm_flops == live_flops, "padded tokens cost no GEMM work");
}

inline void run() {
  const weft::registers weights = generated_weights();
  // Scratch grows with the threads, and with the caches unless the tiles are fixed.
  encoder model(weights, heads, {batch, tokens}, {.threads = 2, .tile_bytes = 256 << 10});
  for (const counts& lengths :
       {counts({batch}, {tokens, 1, 37, 100, 8, 65}), counts({batch}, {3, 90, 2, 17, 129, 33})}) {
    model.ids = generated<std::int64_t>({batch, tokens}, 0, vocabulary);
    model.lengths = lengths;
    model.run();
    check_results(model, weights);
    check_costs(model);
  }
}

}  // namespace minilm::self_check
