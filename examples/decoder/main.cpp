// Continues a sequence of token ids with SmolLM2. The model is in model.cpp; scripts/ask adds text.
#include <weft/io.hpp>

#include "model.hpp"
#include "self_check.hpp"
#include "support/checks.hpp"

#include <CLI/CLI.hpp>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace {

using weft::index_t;

/// A long prompt is read in pieces, which keeps its activations small beside the weights and the
/// cache. In 4 bits there is room for a quarter of the cache's tokens, in steps of 32.
index_t tokens_at_once(const decoder::settings& setup) {
  const index_t most = index_t{32} * setup.bits;
  return setup.bits > 4 ? most : std::clamp<index_t>(setup.capacity / 128 * 32, 32, most);
}

struct request {
  std::string weights, logits_out, dot_out;
  std::vector<index_t> prompt;
  index_t tokens = 256, stop = -1;
  bool report = false, explain = false;
  weft::options options;
  decoder::settings setup;
};

/// Tokens a second while `work` runs. It returns how many there were.
double speed_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  const auto tokens = static_cast<double>(work());
  return tokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

index_t read_prompt(decoder::model& model, const request& asked) {
  const index_t length = std::ssize(asked.prompt), vocabulary = model.embeddings.shape()[1];
  const index_t piece = tokens_at_once(asked.setup);
  const bool keeps_logits = !asked.logits_out.empty();
  weft::tensor<float, 2> all({keeps_logits ? length : 0, vocabulary});
  for (index_t done = 0; done < length;) {
    // One plan reads all the whole pieces, and another what is left.
    weft::tensor<index_t, 1> ids({std::min(piece, length - done)});
    weft::tensor<float, 2> logits({keeps_logits ? ids.size() : 1, vocabulary});
    const weft::plan read = model.prepare(asked.options, ids, logits);
    for (; done + ids.size() <= length; done += ids.size()) {
      std::copy_n(asked.prompt.begin() + done, ids.size(), ids.begin());
      read.run();
      if (keeps_logits) std::ranges::copy(logits, &all(done, 0));
    }
  }
  if (keeps_logits) weft::save_npy(asked.logits_out, all);
  return length;
}

index_t answer(const decoder::model& model, const weft::plan& step, const request& asked) {
  index_t count = 0;
  for (; count < asked.tokens && model.next(0) != asked.stop; ++count) {
    std::cout << model.next(0) << '\n' << std::flush;
    step.run();
  }
  return count;
}

void report_memory(const decoder::model& model) {
  index_t weights = model.embeddings.bytes(), cache = 0;
  for (const decoder::layer& each : model.layers) {
    for (const auto& matrix :
         {each.query, each.key, each.value, each.mix, each.gate, each.up, each.down})
      weights += matrix.bytes();
    cache += (each.keys.size() + each.values.size()) * index_t{sizeof(float)};
  }
  std::cerr << "weights: " << weights / 1024 << " kB\ncache: " << cache / 1024 << " kB\n";
  std::ifstream status("/proc/self/status");  // Linux alone has it.
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) std::cerr << "peak: " << line.substr(7) << '\n';
  }
}

void continue_prompt(request asked) {
  if (std::isnan(asked.setup.temperature + asked.setup.rope_theta))
    throw std::invalid_argument("--temperature and --rope-theta must be numbers");
  asked.setup.capacity = std::ssize(asked.prompt) + asked.tokens + 1;
  decoder::model model(weft::load_safetensors(asked.weights), asked.setup);
#ifdef __GLIBC__
  // The large blocks of one plan go back to the system, and leave no holes that the next outgrows.
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
  const double reading = speed_of([&] { return read_prompt(model, asked); });
  weft::tensor<float, 2> logits({1, model.embeddings.shape()[1]});
  const weft::plan step = model.prepare(asked.options, model.next, logits);
  const double writing = speed_of([&] { return answer(model, step, asked); });
  if (!asked.dot_out.empty() &&
      !(std::ofstream(asked.dot_out) << weft::to_dot(weft::explain(step))))
    throw std::runtime_error(asked.dot_out + ": cannot be written");
  if (asked.explain) std::cerr << weft::profile(step);
  if (!asked.report) return;
  std::cerr << "prompt: " << reading << " tokens a second\nanswer: " << writing
            << " tokens a second\n";
  report_memory(model);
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
  app.add_option("--tokens", asked.tokens, "the most tokens to add; the cache has room for all")
      ->check(CLI::Range(0, 1 << 20));
  app.add_option("--stop", asked.stop, "the id that ends the answer");
  app.add_option("--bits", setup.bits, "of each weight")->check(CLI::IsMember({16, 8, 4}));
  app.add_option("--precision", setup.precision, "of the products")
      ->transform(CLI::CheckedTransformer(precisions).description(""))
      ->option_text("full, bfloat16 or int8");
  app.add_option("--top-k", setup.top_k, "tokens to sample among; 1 is greedy")
      ->check(CLI::PositiveNumber);
  app.add_option("--temperature", setup.temperature, "divides the logits")
      ->check(CLI::Range(0.001, 1000.0));
  app.add_option("--seed", setup.seed, "of the sampling");
  app.add_option("--head-width", setup.head_width, "from the model's config.json")
      ->check(CLI::PositiveNumber);
  app.add_option("--rope-theta", setup.rope_theta, "likewise")->check(CLI::PositiveNumber);
  app.add_option("--threads", asked.options.threads, "the most threads to use; 0 means all");
  app.add_option("--logits-out", asked.logits_out, "where to write the prompt's logits, as .npy");
  app.add_option("--dot-out", asked.dot_out, "where to draw a token's plan, for Graphviz");
  app.add_flag("--report", asked.report, "print speeds and memory");
  app.add_flag("--explain", asked.explain, "profile one more token");
}

}  // namespace

int main(int argc, char** argv) {
  // hwloc would load its plugins for displays and XML, which take 2 MB and which weft never uses.
  setenv("HWLOC_PLUGINS_PATH", "", 0);
  if (argc == 1) return example::exit_status(decoder::self_check);
  CLI::App app(
      "Prints the ids that follow a prompt, one on each line. With no flags, checks itself.");
  request asked;
  add_flags(app, asked);
  CLI11_PARSE(app, argc, argv);
  return example::exit_status([&] { continue_prompt(asked); });
}
