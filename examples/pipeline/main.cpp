// The main pipeline: a product, a group norm and a mask, in one pass. Try --help.
#include "inputs.hpp"
#include "plain.hpp"
#include "support/timing.hpp"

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

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::exit_status([&] {
    const auto given = example::read_settings(argc, argv);
    if (!given) return;
    const double error = example::run(*given);
    // No one bound suits all data and parameters, so only the defaults are held to it.
    if (argc == 1) example::require(error <= example::tolerance, "the result matches plain loops");
  });
}
