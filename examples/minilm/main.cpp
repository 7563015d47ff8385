// Sentence embeddings from all-MiniLM-L6-v2's safetensors file. The model is in encoder.hpp.
#include <weft/io.hpp>

#include "encoder.hpp"
#include "self_check.hpp"
#include "support/command_line.hpp"
#include "support/timing.hpp"

namespace {

struct settings {
  std::string weights, ids, lengths, tokens_out, sentences_out;
  int heads = 12, threads = 0, repeats = 1;
  bool explain = false;
};

void encode_files(const settings& given) {
  const auto batch = weft::load_npy<std::int64_t, 2>(given.ids);
  const auto counts = weft::load_npy<std::int64_t, 1>(given.lengths);
  if (counts.size() != batch.shape()[0]) {
    throw std::invalid_argument(given.lengths + ": needs one length for each row of " + given.ids);
  }
  minilm::encoder model(weft::load_safetensors(given.weights), given.heads, batch.shape(),
                        {.threads = given.threads});
  model.ids = batch;
  model.lengths = counts;
  model.run();

  if (given.explain) std::cout << weft::explain(model.plans()[1]);
  const double time = example::median_milliseconds(model, given.repeats);
  std::cout << time << " ms\n";
  if (!given.sentences_out.empty()) weft::save_npy(given.sentences_out, model.sentences);
  if (!given.tokens_out.empty()) weft::save_npy(given.tokens_out, model.tokens);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(minilm::self_check::run);
  settings given;
  example::command_line flags("Encodes a padded batch of token ids. With no flags, checks itself.");
  flags.add_file("--weights", given.weights, "the model's .safetensors")->required();
  flags.add_file("--ids", given.ids, ".npy of [batch, tokens]")->required();
  flags.add_file("--lengths", given.lengths, ".npy of [batch]")->required();
  flags.add_file("--out", given.sentences_out, "where to write each sentence's embedding, as .npy");
  flags.add_file("--tokens-out", given.tokens_out, "where to write each token's");
  flags.add_option("--heads", given.heads, "attention heads");
  flags.add_threads(given.threads);
  flags.add_repeats(given.repeats);
  flags.add_flag("--explain", given.explain, "print the first layer's plan");
  return flags.run(argc, argv, [&] { encode_files(given); });
}
