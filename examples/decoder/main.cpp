// Continues a sequence of token ids with SmolLM2. The model is in model.cpp; scripts/ask adds text.
#include <weft/io.hpp>

#include "model.hpp"
#include "self_check.hpp"
#include "support/checks.hpp"

#include <CLI/CLI.hpp>

#include <chrono>
#include <map>

namespace {

using weft::index_t;

// A longer prompt is read in pieces, which bounds the memory for its activations.
constexpr index_t most_tokens_at_once = 512;

struct request {
  std::string weights, logits_out;
  std::vector<index_t> prompt;
  index_t tokens = 64, stop = -1;
  bool explain = false;
  weft::options options;
  decoder::settings setup;
};

/// Prints how fast so many tokens went since it was made.
struct stopwatch {
  void report(const char* what, index_t tokens) const {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::cerr << what << ": " << tokens << " tokens, " << static_cast<double>(tokens) / time.count()
              << " a second\n";
  }

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

void read_prompt(decoder::model& model, const request& asked) {
  const index_t length = std::ssize(asked.prompt), vocabulary = model.embeddings.shape()[1];
  const bool keeps_logits = !asked.logits_out.empty();
  weft::tensor<float, 2> all({keeps_logits ? length : 0, vocabulary});
  for (index_t done = 0; done < length; done += most_tokens_at_once) {
    weft::tensor<index_t, 1> ids({std::min(most_tokens_at_once, length - done)});
    std::copy_n(asked.prompt.begin() + done, ids.size(), ids.begin());
    weft::tensor<float, 2> logits({keeps_logits ? ids.size() : 1, vocabulary});
    model.prepare(asked.options, ids, logits).run();
    if (keeps_logits) std::ranges::copy(logits, &all(done, 0));
  }
  if (keeps_logits) weft::save_npy(asked.logits_out, all);
}

void continue_prompt(request asked) {
  asked.setup.capacity = std::ssize(asked.prompt) + asked.tokens;
  decoder::model model(weft::load_safetensors(asked.weights), asked.setup);
  index_t weight_bytes = model.embeddings.bytes(), cache_bytes = 0;
  for (const decoder::layer& each : model.layers) {
    for (const auto& matrix :
         {each.query, each.key, each.value, each.mix, each.gate, each.up, each.down})
      weight_bytes += matrix.bytes();
    cache_bytes += (each.keys.size() + each.values.size()) * index_t{sizeof(float)};
  }
  std::cerr << "weights: " << weight_bytes << " bytes\ncache: " << cache_bytes << " bytes\n";

  const stopwatch reading;
  read_prompt(model, asked);
  reading.report("prompt", std::ssize(asked.prompt));
  if (asked.tokens == 0) return;

  weft::tensor<float, 2> logits({1, model.embeddings.shape()[1]});
  const weft::plan step = model.prepare(asked.options, model.next, logits);
  const stopwatch writing;
  index_t count = 0;
  for (; count < asked.tokens && model.next(0) != asked.stop; ++count) {
    std::cout << model.next(0) << '\n' << std::flush;
    step.run();
  }
  writing.report("answer", count);
  if (!asked.explain) return;
  --model.position();  // The cache may be full.
  std::cerr << weft::profile(step);
}

void add_flags(CLI::App& app, request& asked) {
  using enum weft::precision;
  const std::map<std::string, weft::precision> precisions{
      {"full", full}, {"bfloat16", bfloat16}, {"int8", int8}};
  decoder::settings& setup = asked.setup;
  app.option_defaults()->always_capture_default();
  app.add_option("--weights", asked.weights, "the model's .safetensors")->required();
  app.add_option("--prompt", asked.prompt, "token ids, separated by commas")
      ->delimiter(',')
      ->required();
  app.add_option("--tokens", asked.tokens, "the most tokens to add")->check(CLI::Range(0, 1 << 20));
  app.add_option("--stop", asked.stop, "the id that ends the answer");
  app.add_option("--bits", setup.bits, "of each weight")->check(CLI::IsMember({16, 8, 4}));
  app.add_option("--precision", setup.precision, "of the products")
      ->transform(CLI::CheckedTransformer(precisions));
  app.add_option("--top-k", setup.top_k, "tokens to sample among; 1 is greedy")
      ->check(CLI::PositiveNumber);
  app.add_option("--temperature", setup.temperature, "divides the logits")
      ->check(CLI::PositiveNumber);
  app.add_option("--seed", setup.seed, "of the sampling");
  app.add_option("--head-width", setup.head_width, "from the model's config.json")
      ->check(CLI::PositiveNumber);
  app.add_option("--rope-theta", setup.rope_theta, "likewise")->check(CLI::PositiveNumber);
  app.add_option("--threads", asked.options.threads, "the most threads to use; 0 means all");
  app.add_option("--logits-out", asked.logits_out, "where to write the prompt's logits, as .npy");
  app.add_flag("--explain", asked.explain, "profile one more token");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(decoder::self_check);
  CLI::App app(
      "Prints the ids that follow a prompt, one on each line. With no flags, checks itself.");
  request asked;
  add_flags(app, asked);
  CLI11_PARSE(app, argc, argv);
  return example::exit_status([&] { continue_prompt(asked); });
}
