// Classifies images with timm's resnet18.a1_in1k, from its safetensors file. See model.hpp.
#include <weft/io.hpp>

#include "model.hpp"
#include "self_check.hpp"
#include "support/command_line.hpp"
#include "support/timing.hpp"

namespace {

struct settings {
  std::string weights, images, out;
  int threads = 0, repeats = 1;
  bool profile = false;
};

void classify_files(const settings& given) {
  const auto batch = weft::transpose(weft::load_npy<float, 4>(given.images), {0, 2, 3, 1});
  resnet18::classifier model(weft::load_safetensors(given.weights), batch.shape(),
                             {.threads = given.threads});
  model.pixels = batch;
  model.run();

  std::cout << example::median_milliseconds(model, given.repeats) << " ms\n";
  std::cout << "classes: " << weft::argmax(model.logits, 1) << '\n';
  if (!given.out.empty()) weft::save_npy(given.out, model.logits);
  if (!given.profile) return;
  for (const weft::plan& each : model.plans()) std::cout << weft::profile(each);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(resnet18::self_check::run);
  settings given;
  example::command_line flags("Classifies a batch of images. With no flags, checks itself.");
  flags.add_file("--weights", given.weights, "the model's .safetensors")->required();
  flags.add_file("--images", given.images, ".npy of [batch, 3, height, width], normalized")
      ->required();
  flags.add_file("--out", given.out, "where to write the logits, as .npy");
  flags.add_threads(given.threads);
  flags.add_repeats(given.repeats);
  flags.add_flag("--profile", given.profile, "print each plan, with its times");
  return flags.run(argc, argv, [&] { classify_files(given); });
}
