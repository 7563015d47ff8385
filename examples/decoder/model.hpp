// A Llama-style language model, such as SmolLM2, in which a token is one run of one plan.
#pragma once

#include <weft/weft.hpp>

#include <vector>

namespace decoder {

using weft::index_t;

/// What a checkpoint's tensors do not tell. The defaults are SmolLM2-135M's.
struct settings {
  index_t head_width = 64;
  double rope_theta = 100'000;
  double epsilon = 1e-5;
  index_t capacity = 1024;  ///< Tokens that the cache holds
  int bits = 16;            ///< 16 keeps the stored bfloat16; 8 and 4 quantize it
  weft::precision precision = weft::precision::full;
  index_t top_k = 1;  ///< Tokens to sample among; 1 is greedy
  double temperature = 1;
  std::uint32_t seed = 0;
};

struct layer {
  weft::tensor<float, 1> attention_scale, mlp_scale;
  weft::packed_weights<> query, key, value, mix, gate, up, down;
  weft::tensor<float, 4> keys = {};    ///< [groups, 1, head width, capacity]
  weft::tensor<float, 4> values = {};  ///< [groups, 1, capacity, head width]
};

struct model {
  /// Takes a Hugging Face checkpoint apart, so that no weight is held twice for long.
  model(weft::registers checkpoint, const settings& chosen);

  /// A plan that reads `ids` at `position`, moves that past them, and chooses `next`, which may be
  /// `ids`. Each row of `logits` is for one of the last tokens.
  weft::plan prepare(const weft::options& options, const weft::tensor<index_t, 1>& ids,
                     weft::tensor<float, 2>& logits);

  settings setup;
  weft::packed_weights<> embeddings;  ///< [width, vocabulary], for the input and for the logits
  weft::tensor<float, 1> final_scale;
  std::vector<layer> layers;
  weft::tensor<index_t, 0> position;  ///< How many tokens the cache holds
  weft::tensor<index_t, 1> next{{1}};
};

}  // namespace decoder
