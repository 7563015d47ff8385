// Classifies images with timm's resnet18.a1_in1k, from its safetensors file. See model.hpp.
#include <weft/io.hpp>

#include "model.hpp"
#include "self_check.hpp"
#include "support/flags.hpp"
#include "support/timing.hpp"

namespace {

void classify_files(int argc, char** argv) {
  std::string weights, images, out;
  int threads = 0, repeats = 1;
  bool profile = false;
  const bool proceed = example::parse_flags(
      argc, argv, "Classifies a batch of images. With no flags, checks itself.",
      {{"--weights", weights, "the model's .safetensors; required"},
       {"--images", images, ".npy of [batch, 3, height, width], normalized; required"},
       {"--out", out, "where to write the logits, as .npy"},
       {"--threads", threads, "the most threads to use; 0 means all"},
       {"--repeats", repeats, "timed runs"},
       {"--profile", profile, "print each plan, with its times"}});
  if (!proceed) return;
  if (weights.empty() || images.empty())
    throw std::invalid_argument("--weights and --images are required");

  const auto batch = weft::transpose(weft::load_npy<float, 4>(images), {0, 2, 3, 1});
  resnet18::classifier model(weft::load_safetensors(weights), batch.shape(), {.threads = threads});
  model.pixels = batch;
  model.run();

  std::cout << example::median_milliseconds(model, repeats) << " ms\n";
  std::cout << "classes: " << weft::argmax(model.logits, 1) << '\n';
  if (!out.empty()) weft::save_npy(out, model.logits);
  if (!profile) return;
  for (const weft::plan& each : model.plans()) std::cout << weft::profile(each);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) return example::exit_status(resnet18::self_check::run);
  return example::exit_status([&] { classify_files(argc, argv); });
}
