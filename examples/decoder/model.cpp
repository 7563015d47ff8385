// The decoder, layer by layer, and the loading of its weights.
#include "model.hpp"

#include <string>

namespace decoder {
namespace {

using namespace weft;
using activations = any_expression<float, 2>;  // [tokens, width]
using heads = any_expression<float, 4>;        // [groups, heads in each, tokens, head width]

/// One pass over some tokens.
struct forward {
  activations project(const activations& x, const packed_weights<>& weights) const {
    return gemm2(x, weights, {.precision = setup.precision});
  }

  activations normalize(const activations& x, const tensor<float, 1>& scale) const {
    return rms_norm(x, scale, {.eps = setup.epsilon});
  }

  heads split(const activations& x, index_t groups) const {
    return x | reshape({x.shape()[0], groups, -1, setup.head_width}) | transpose({1, 2, 0, 3});
  }

  /// Rotary embeddings: turns each pair of channels, half a head apart, by its own angle.
  heads rotate(const heads& x) const {
    const auto [groups, each, tokens, width] = x.shape();
    const auto halves = reshape(x, {groups, each, tokens, 2, width / 2});
    const auto swapped = slice(halves, 3, 1, -3, -1);
    return reshape(halves * cosines + swapped * signed_sines, x.shape());
  }

  /// Several heads of queries share each group's keys and values, which join the cache.
  activations attention(const activations& x, layer& own) {
    const index_t groups = own.keys.shape()[0];
    const heads q = rotate(split(project(x, own.query), groups));
    const heads k = rotate(split(project(x, own.key), groups));
    const heads v = split(project(x, own.value), groups);
    const heads keys = update_at(own.keys, 3, position, transpose(k, {0, 1, 3, 2}));
    const heads values = update_at(own.values, 2, position, v);
    cache_writes.push_back(into(own.keys, keys));
    cache_writes.push_back(into(own.values, values));

    const double alpha = 1 / std::sqrt(static_cast<double>(setup.head_width));
    const auto weights = softmax(causal(gemm2(q, keys, {.alpha = alpha}), position));
    return project(gemm2(weights, values) | transpose({2, 0, 1, 3}) | reshape(x.shape()), own.mix);
  }

  activations mlp(const activations& x, const layer& own) const {
    return project(silu(project(x, own.gate)) * project(x, own.up), own.down);
  }

  const settings& setup;
  const tensor<index_t, 0>& position;
  any_expression<float, 3> cosines, signed_sines;  // [tokens, 2, head width / 2]
  std::vector<sink<tensor_view<float, 4>, heads>> cache_writes = {};
};

/// One of the best tokens, each as likely as its softmax: with Gumbel's noise added, it is the
/// best. The noise depends on the seed and on the token's position alone.
auto sample(const activations& logits, const settings& setup, const auto& position) {
  const auto [values, tokens] = top_k(reshape(logits, {-1}), setup.top_k);
  const auto key = position + (index_t{setup.seed} << 31);
  const auto noise = -log(-log(random_uniform<float>({setup.top_k}, key)));
  // Not a gather, whose index would have to be checked before the caches could be written.
  const auto is_chosen = iota<int>(setup.top_k) == argmax(values / setup.temperature + noise);
  return reshape(sum(tokens * is_chosen), {1});
}

packed_weights<> take_matrix(registers& checkpoint, const std::string& name, int bits) {
  const auto stored = transpose(checkpoint.get<bfloat16, 2>(name + ".weight"));
  checkpoint = checkpoint.without(name + ".weight");
  return bits == 16 ? pack(stored) : quantize(stored, {.bits = bits});
}

}  // namespace

plan model::prepare(const options& options, const tensor<index_t, 1>& ids,
                    tensor<float, 2>& logits) {
  const index_t tokens = ids.size(), pairs = setup.head_width / 2;
  const tensor<float, 1> frequencies = 1 / pow(setup.rope_theta, iota<float>(pairs) / pairs);
  const tensor<float, 2> signs({2, 1}, {-1, 1});
  const auto angles =
      cast<float>(reshape(iota<index_t>(tokens), {tokens, 1, 1}) + position) * frequencies;
  forward pass{setup, position, cos(angles), sin(angles) * signs};

  activations x = gather(transpose(embeddings), ids);
  for (layer& each : layers) {
    x = x + label(pass.attention(pass.normalize(x, each.attention_scale), each), "attention");
    x = x + label(pass.mlp(pass.normalize(x, each.mlp_scale), each), "mlp");
  }
  const auto last = [](const activations& rows, index_t count) -> activations {
    return slice(rows, 0, -count, rows.shape()[0]);
  };
  const activations scores =
      pass.project(pass.normalize(last(x, logits.shape()[0]), final_scale), embeddings);
  const auto end = position + tokens;
  return weft::prepare(options, pass.cache_writes, into(logits, scores),
                       into(next, sample(last(scores, 1), setup, end)), into(position, end));
}

model::model(registers checkpoint, const settings& chosen)
    : setup(chosen),
      embeddings(take_matrix(checkpoint, "model.embed_tokens", setup.bits)),
      final_scale(checkpoint.get_converted<float, 1>("model.norm.weight")) {
  if (checkpoint.contains("lm_head.weight"))
    throw std::invalid_argument("the model's embeddings must be tied");
  std::string prefix = "model.layers.0.";
  const auto scale = [&](const char* name) -> tensor<float, 1> {
    return checkpoint.get_converted<float, 1>(prefix + name + "_layernorm.weight");
  };
  const auto matrix = [&](const char* name) {
    return take_matrix(checkpoint, prefix + name + "_proj", setup.bits);
  };
  do {
    layers.push_back({scale("input"), scale("post_attention"), matrix("self_attn.q"),
                      matrix("self_attn.k"), matrix("self_attn.v"), matrix("self_attn.o"),
                      matrix("mlp.gate"), matrix("mlp.up"), matrix("mlp.down")});
    prefix = "model.layers." + std::to_string(layers.size()) + '.';
  } while (checkpoint.contains(prefix + "input_layernorm.weight"));

  checkpoint = {};  // The caches can then take the place of its last pages.
  for (layer& each : layers) {
    if (setup.head_width % 2 != 0 || each.key.shape()[1] % setup.head_width != 0)
      throw std::invalid_argument("the head width must be even, and divide that of the keys");
    const index_t groups = each.key.shape()[1] / setup.head_width;
    each.keys = tensor<float, 4>({groups, 1, setup.head_width, setup.capacity});
    each.values = tensor<float, 4>({groups, 1, setup.capacity, setup.head_width});
  }
}

}  // namespace decoder
