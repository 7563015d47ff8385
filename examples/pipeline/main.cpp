// The main pipeline: a product, a group norm and a mask, in one pass. Try --help.
#include "inputs.hpp"
#include "plain.hpp"
#include "support/command_line.hpp"
#include "support/timing.hpp"

#include <iomanip>

namespace example {
namespace {

constexpr double tolerance = 1e-4;

/// Gives the largest error against plain loops.
double run(const settings& given) {
  const inputs in = read_inputs(given);

  const auto y = weft::gemm2(in.x, weft::constant(in.w), given.product) |
                 weft::group_norm(in.gamma, in.beta, given.norm) |
                 weft::sequence_mask(in.lengths, given.mask);

  weft::tensor<float, 3> out(y.shape());
  weft::plan fused = weft::prepare({.threads = given.threads}, weft::into(out, y));
  fused.run();
  const double fused_time = median_milliseconds(fused, given.repeats);
  if (!given.out.empty()) weft::save_npy(given.out, out);
  const double error = largest_error(out, plain::pipeline(in, given, y.shape()));

  weft::plan unfused = weft::prepare({.threads = given.threads, .fuse = false}, weft::into(out, y));
  unfused.run();
  const double unfused_time = median_milliseconds(unfused, given.repeats);

  std::cout << weft::explain(fused) << std::setprecision(3)
            << "\nlargest error against plain loops in double: " << error
            << "\nfused:   " << fused_time << " ms\nunfused: " << unfused_time << " ms\n";
  return error;
}

void add_flags(command_line& flags, settings& given) {
  flags.add_file("--inputs", given.archive, "a .npz with any of the next five, under their names");
  flags.add_file("--x", given.x, "[batch, time, features]");
  flags.add_file("--w", given.w, "[features, channels], or with a batch axis first");
  flags.add_file("--gamma", given.gamma, "a scale for each channel or each group; ones by default");
  flags.add_file("--beta", given.beta, "a shift for each channel or each group; zeros by default");
  flags.add_file("--lengths", given.lengths, "a length for each sample; no padding by default");
  flags.add_file("--out", given.out, "where to write the result, as .npy");
  flags.add_flag("--transpose-x", given.product.transpose_a, "exchange the last two axes of x");
  flags.add_flag("--transpose-w", given.product.transpose_b, "the same for w, as PyTorch's need");
  flags.add_option("--alpha", given.product.alpha, "scales the product");
  flags.add_option("--groups", given.norm.num_groups, "groups of channels");
  flags.add_option("--channel-axis", given.norm.axis, "the axis of the product that is grouped");
  flags.add_option("--batch-axes", given.norm.batch_axes, "leading axes that the norm keeps apart");
  flags.add_option("--eps", given.norm.eps, "added to the variance");
  flags.add_option("--mask-axis", given.mask.axis,
                   "the axis that lengths measure; with 0, samples lie on 1");
  flags.add_option("--mask-value", given.mask.value, "what padding becomes");
  flags.add_threads(given.threads);
  flags.add_repeats(given.repeats);
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  example::settings given;
  example::command_line flags(
      "Runs gemm2(x, w) | group_norm(gamma, beta) | sequence_mask(lengths) in float.\n"
      "Inputs are .npy files or one .npz, of any numeric type. Without x and w it generates data.");
  example::add_flags(flags, given);
  return flags.run(argc, argv, [&] {
    const double error = example::run(given);
    // No one bound suits all data and parameters, so only the defaults are held to it.
    if (argc == 1) example::require(error <= example::tolerance, "the result matches plain loops");
  });
}
