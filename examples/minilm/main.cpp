// Sentence embeddings from all-MiniLM-L6-v2's safetensors file. The model is in encoder.hpp.
#include <weft/io.hpp>

#include "encoder.hpp"
#include "self_check.hpp"
#include "support/flags.hpp"
#include "support/timing.hpp"

namespace {

void encode_files(int argc, char** argv) {
  std::string weights, ids, lengths, tokens_out, sentences_out;
  int heads = 12, threads = 0, repeats = 1;
  bool explain = false;
  const bool proceed = example::parse_flags(
      argc, argv, "Encodes a padded batch of token ids. With no flags, checks itself.",
      {{"--weights", weights, "the model's .safetensors; required"},
       {"--ids", ids, ".npy of [batch, tokens]; required"},
       {"--lengths", lengths, ".npy of [batch]; required"},
       {"--out", sentences_out, "where to write an embedding for each sentence, as .npy"},
       {"--tokens-out", tokens_out, "where to write one for each token"},
       {"--heads", heads, "attention heads"},
       {"--threads", threads, "the most threads to use; 0 means all"},
       {"--repeats", repeats, "timed runs"},
       {"--explain", explain, "print the first layer's plan"}});
  if (!proceed) return;
  if (weights.empty() || ids.empty() || lengths.empty()) {
    throw std::invalid_argument("--weights, --ids and --lengths are required");
  }

  const auto batch = weft::load_npy<std::int64_t, 2>(ids);
  const auto counts = weft::load_npy<std::int64_t, 1>(lengths);
  if (counts.size() != batch.shape()[0]) {
    throw std::invalid_argument(lengths + ": needs one length for each row of " + ids);
  }
  minilm::encoder model(weft::load_safetensors(weights), heads, batch.shape(),
                        {.threads = threads});
  model.ids = batch;
  model.lengths = counts;
  model.run();

  if (explain) std::cout << weft::explain(model.plans()[1]);
  const double time = example::median_milliseconds(model, repeats);
  std::cout << time << " ms\n";
  if (!sentences_out.empty()) weft::save_npy(sentences_out, model.sentences);
  if (!tokens_out.empty()) weft::save_npy(tokens_out, model.tokens);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(minilm::self_check::run);
  return example::exit_status([&] { encode_files(argc, argv); });
}
