// Runs the first layer of wav2vec2-base-960h from its safetensors file. The model is in layer.hpp.
#include <weft/io.hpp>

#include "layer.hpp"
#include "self_check.hpp"
#include "support/flags.hpp"

namespace {

void run_on_files(int argc, char** argv) {
  std::string weights, audio, lengths, out;
  const bool proceed = example::parse_flags(
      argc, argv, "Runs wav2vec2's first layer on a batch of clips. With no flags, checks itself.",
      {{"--weights", weights, "the model's .safetensors; required"},
       {"--audio", audio, ".npy of [batch, samples]; required"},
       {"--out", out, "where to write [batch, channels, frames], as .npy; required"},
       {"--lengths", lengths, ".npy of [batch], in samples; keeps padding out of the statistics"}});
  if (!proceed) return;
  if (weights.empty() || audio.empty() || out.empty()) {
    throw std::invalid_argument("--weights, --audio and --out are required");
  }

  const wav2vec2::parameters p(weft::load_safetensors(weights));
  const auto clips = weft::load_npy<float, 2>(audio);
  if (lengths.empty()) {
    weft::save_npy(out, wav2vec2::first_layer(clips, p));
    return;
  }
  const auto samples = weft::load_npy<double, 1>(lengths);
  // Counting frames would turn a negative length into an empty clip, and hide the mistake.
  if (std::ranges::any_of(samples, [](double each) { return each < 0; })) {
    throw std::invalid_argument(lengths + ": a length is negative");
  }
  weft::save_npy(out, wav2vec2::first_layer(clips, samples, p));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(wav2vec2::self_check::run);
  return example::exit_status([&] { run_on_files(argc, argv); });
}
