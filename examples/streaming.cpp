// Streams any number of sequences through one plan, a batch at a time, in fixed memory.
#include <weft/ranges.hpp>
#include <weft/weft.hpp>

#include "support/checks.hpp"

#include <range/v3/view/zip.hpp>

#include <iostream>

int main() {
  const weft::index_t count = 37, batch = 8, steps = 20, width = 32;
  const auto inputs = example::generated({count, steps, width});
  const weft::tensor<int, 1> lengths =
      weft::generate<int>({count}, [](weft::index_t i) { return 1 + 7 * i % steps; });
  const auto w = example::generated({width, width});
  weft::tensor<float, 3> outputs(inputs.shape());

  const auto model = [&](const auto& x, const auto& live) {
    return weft::gemm2(x, weft::constant(w)) | weft::layer_norm(1, 0) |
           weft::sequence_mask(live, {.axis = 1});
  };

  // The plan packs `w` once, and reads `x` and `live` afresh in each run.
  weft::tensor<float, 3> x({batch, steps, width}), y({batch, steps, width});
  weft::tensor<int, 1> live({batch});
  weft::plan plan = weft::prepare(weft::into(y, model(x, live)));

  for (const auto& [input, length, output] :
       ranges::views::zip(weft::batches(inputs, batch), weft::batches(lengths, batch),
                          weft::batches(outputs, batch))) {
    // The last batch is short. Its spare sequences get length 0, so they are never multiplied.
    const auto used = weft::slice(0, 0, input.shape()[0]);
    std::ranges::fill(live, 0);
    weft::eval(weft::into(x | used, input), weft::into(live | used, length));
    plan.run();
    weft::eval(weft::into(output, y | used));
  }

  const float difference = weft::eval(weft::max(weft::abs(outputs - model(inputs, lengths))))();
  std::cout << count << " sequences in batches of " << batch << ", with "
            << weft::explain(plan).scratch_bytes << " bytes of scratch\n"
            << "Largest difference from one big batch: " << difference << '\n';
  return difference < 1e-5F ? 0 : 1;
}
