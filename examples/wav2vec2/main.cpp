// Runs the first layer of wav2vec2-base-960h from its safetensors file. The model is in layer.hpp.
#include <weft/io.hpp>

#include "layer.hpp"
#include "self_check.hpp"
#include "support/command_line.hpp"

namespace {

struct settings {
  std::string weights, audio, lengths, out;
};

void run_on_files(const settings& given) {
  const wav2vec2::parameters p(weft::load_safetensors(given.weights));
  const auto clips = weft::load_npy<float, 2>(given.audio);
  if (given.lengths.empty()) {
    weft::save_npy(given.out, wav2vec2::first_layer(clips, p));
    return;
  }
  const auto samples = weft::load_npy<double, 1>(given.lengths);
  // Counting frames would turn a negative length into an empty clip, and hide the mistake.
  if (std::ranges::any_of(samples, [](double each) { return each < 0; })) {
    throw std::invalid_argument(given.lengths + ": a length is negative");
  }
  weft::save_npy(given.out, wav2vec2::first_layer(clips, samples, p));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(wav2vec2::self_check::run);
  settings given;
  example::command_line flags(
      "Runs wav2vec2's first layer on a batch of clips. With no flags, checks itself.");
  flags.add_file("--weights", given.weights, "the model's .safetensors")->required();
  flags.add_file("--audio", given.audio, ".npy of [batch, samples]")->required();
  flags.add_file("--out", given.out, "where to write [batch, channels, frames], as .npy")
      ->required();
  flags.add_file("--lengths", given.lengths,
                 ".npy of [batch], in samples; keeps padding out of the statistics");
  return flags.run(argc, argv, [&] { run_on_files(given); });
}
