// Checks the decoder against plain loops, on a small generated model.
#include "self_check.hpp"

#include "model.hpp"
#include "support/checks.hpp"

#include <numeric>

namespace decoder {
namespace {

using example::require;
using row = std::vector<double>;

constexpr int layers = 2, width = 96, head_width = 16, groups = 2, inner_width = 160,
              vocabulary = 200;
constexpr int prompt_tokens = 11, all_tokens = 20;

std::string prefix_of(int layer) { return "model.layers." + std::to_string(layer) + '.'; }

weft::registers generated_weights() {
  weft::registers all;
  const auto add = [&](const std::string& name, const auto& values) {
    all = all.with(name + ".weight", weft::cast<weft::bfloat16>(values));
  };
  const auto add_matrix = [&](const std::string& name, int to, int from) {
    add(name, example::generated({to, from}, -0.15, 0.15));
  };
  add_matrix("model.embed_tokens", vocabulary, width);
  add("model.norm", example::generated({width}, 0.5, 1.5));
  for (int layer = 0; layer < layers; ++layer) {
    const std::string at = prefix_of(layer);
    for (const char* name : {"input", "post_attention"})
      add(at + name + "_layernorm", example::generated({width}, 0.5, 1.5));
    for (const char* name : {"q", "o"})
      add_matrix(at + "self_attn." + name + "_proj", width, width);
    for (const char* name : {"k", "v"})
      add_matrix(at + "self_attn." + name + "_proj", groups * head_width, width);
    for (const char* name : {"gate", "up"})
      add_matrix(at + "mlp." + name + "_proj", inner_width, width);
    add_matrix(at + "mlp.down_proj", width, inner_width);
  }
  return all;
}

/// The model in double, one token at a time.
struct plain_model {
  row times(const std::string& name, const row& x) const {
    const auto w = weights.get<weft::bfloat16, 2>(name + ".weight");
    row y;
    for (index_t to = 0; to < w.shape()[0]; ++to)
      y.push_back(std::inner_product(x.begin(), x.end(), &w(to, 0), 0.0));
    return y;
  }

  row normalized(const std::string& name, row x) const {
    const double size =
        std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width + setup.epsilon);
    const auto scale = weights.get<weft::bfloat16, 1>(name + ".weight");
    for (index_t i = 0; double& each : x) each *= scale(i++) / size;
    return x;
  }

  row rotated(row x, std::size_t position) const {
    constexpr std::size_t half = head_width / 2;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (i % head_width >= half) continue;
      const double angle = static_cast<double>(position) /
                           std::pow(setup.rope_theta, static_cast<double>(i % half) / half);
      const double first = x[i], second = x[i + half];
      x[i] = first * std::cos(angle) - second * std::sin(angle);
      x[i + half] = second * std::cos(angle) + first * std::sin(angle);
    }
    return x;
  }

  static row attend(const row& queries, const std::vector<row>& keys,
                    const std::vector<row>& values) {
    row y(width);
    for (std::size_t head = 0; head < width; head += head_width) {
      const std::size_t group = head / (width / groups) * head_width;
      row shares;
      for (const row& key : keys) {
        const double score =
            std::inner_product(&queries[head], &queries[head] + head_width, &key[group], 0.0);
        shares.push_back(std::exp(score / std::sqrt(head_width)));
      }
      const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
      for (std::size_t t = 0; t < keys.size(); ++t) {
        for (std::size_t i = 0; i < head_width; ++i)
          y[head + i] += shares[t] / total * values[t][group + i];
      }
    }
    return y;
  }

  row logits_after(index_t token) {
    const auto* const embedding =
        &weights.get<weft::bfloat16, 2>("model.embed_tokens.weight")(token, 0);
    row x(embedding, embedding + width);
    const auto add = [&](const row& change) {
      std::ranges::transform(x, change, x.begin(), std::plus{});
    };
    for (int layer = 0; layer < layers; ++layer) {
      const std::string at = prefix_of(layer);
      const std::size_t position = keys[layer].size();
      const row a = normalized(at + "input_layernorm", x);
      keys[layer].push_back(rotated(times(at + "self_attn.k_proj", a), position));
      values[layer].push_back(times(at + "self_attn.v_proj", a));
      const row queries = rotated(times(at + "self_attn.q_proj", a), position);
      add(times(at + "self_attn.o_proj", attend(queries, keys[layer], values[layer])));

      const row m = normalized(at + "post_attention_layernorm", x);
      row hidden = times(at + "mlp.up_proj", m);
      std::ranges::transform(
          times(at + "mlp.gate_proj", m), hidden, hidden.begin(),
          [](double gate, double up) { return gate / (1 + std::exp(-gate)) * up; });
      add(times(at + "mlp.down_proj", hidden));
    }
    return times("model.embed_tokens", normalized("model.norm", x));
  }

  const weft::registers& weights;
  const settings& setup;
  std::vector<row> keys[layers] = {}, values[layers] = {};
};

/// Reads a prompt at once, and then the model's own tokens one by one.
void check(const std::string& what, const weft::registers& weights, const settings& setup,
           double tolerance) {
  model lazy(weights, setup);
  plain_model plain{weights, setup};
  const weft::tensor<index_t, 1> prompt = weft::iota<index_t>(prompt_tokens) * 17;
  weft::tensor<float, 2> logits({1, vocabulary}), actual({all_tokens - prompt_tokens, vocabulary});
  weft::tensor<double, 2> expected(actual.shape());
  const weft::plan step = lazy.prepare({}, lazy.next, logits);
  lazy.prepare({}, prompt, logits).run();
  for (const index_t token : prompt) plain.logits_after(token);
  for (index_t t = 0; t < actual.shape()[0]; ++t) {
    const auto is_better = [&](float each) { return each > logits(0, lazy.next(0)); };
    require(std::ranges::count_if(logits, is_better) < setup.top_k, "each token is among the best");
    std::ranges::copy(plain.logits_after(lazy.next(0)), &expected(t, 0));
    step.run();
    std::ranges::copy(logits, &actual(t, 0));
  }
  example::require_close(what, actual, expected, tolerance);

  const index_t flops = weft::explain(step).gemm_flops;
  lazy.position() += 100;
  require(weft::explain(step).gemm_flops - flops == index_t{100} * layers * 4 * width,
          "attention works only on the live part of the cache");
}

/// The token that is sampled after a prompt that is read in pieces of this length.
index_t sampled_after(const weft::registers& weights, std::uint32_t seed, index_t piece) {
  model lazy(weights, {.head_width = head_width, .top_k = 20, .temperature = 100, .seed = seed});
  weft::tensor<float, 2> logits({1, vocabulary});
  for (index_t done = 0; done < prompt_tokens; done += piece) {
    const weft::tensor<index_t, 1> ids =
        weft::iota<index_t>(std::min(piece, prompt_tokens - done)) + done;
    lazy.prepare({}, ids, logits).run();
  }
  return lazy.next(0);
}

}  // namespace

void self_check() {
  const weft::registers weights = generated_weights();
  check("logits", weights, {.head_width = head_width}, 1e-4);
  check("logits in 8 bits", weights,
        {.head_width = head_width, .bits = 8, .precision = weft::precision::int8, .top_k = 5}, 0.1);
  for (const std::uint32_t seed : {1U, 2U, 3U}) {
    require(sampled_after(weights, seed, 4) == sampled_after(weights, seed, prompt_tokens),
            "how the prompt is cut does not change the answer");
  }
}

}  // namespace decoder
