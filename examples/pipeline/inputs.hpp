// The pipeline's flags, and its operands: read from files, or generated.
#pragma once

#include <weft/io.hpp>
#include <weft/weft.hpp>

#include "support/checks.hpp"
#include "support/flags.hpp"

#include <optional>

namespace example {

struct settings {
  std::string x, w, gamma, beta, lengths, out;
  weft::gemm2_params product;
  weft::group_norm_params norm{.num_groups = 8, .axis = -1, .batch_axes = 2};
  weft::sequence_mask_params mask{.axis = 1};
  int threads = 0;
  int repeats = 11;
};

/// Empty after `--help`.
inline std::optional<settings> read_settings(int argc, char** argv) {
  settings given;
  const bool proceed = parse_flags(
      argc, argv,
      "Runs gemm2(x, w) | group_norm(gamma, beta) | sequence_mask(lengths) in float.\n"
      "Files are .npy, of any numeric type. Without --x and --w it generates its data.",
      {{"--x", given.x, "[batch, time, features]"},
       {"--w", given.w, "[features, channels], or with a batch axis first"},
       {"--gamma", given.gamma, "a scale for each channel or each group (ones)"},
       {"--beta", given.beta, "a shift for each channel or each group (zeros)"},
       {"--lengths", given.lengths, "a length for each sample (no padding)"},
       {"--out", given.out, "where to write the result"},
       {"--transpose-x", given.product.transpose_a, "exchange the last two axes of x"},
       {"--transpose-w", given.product.transpose_b, "the same for w, as PyTorch's weights need"},
       {"--alpha", given.product.alpha, "scales the product"},
       {"--groups", given.norm.num_groups, "groups of channels"},
       {"--channel-axis", given.norm.axis, "the axis of the product that is grouped"},
       {"--batch-axes", given.norm.batch_axes, "leading axes that the norm keeps apart"},
       {"--eps", given.norm.eps, "added to the variance"},
       {"--mask-axis", given.mask.axis, "the axis that lengths measure; with 0, samples lie on 1"},
       {"--mask-value", given.mask.value, "what padding becomes"},
       {"--threads", given.threads, "the most threads to use; 0 means all"},
       {"--repeats", given.repeats, "timed runs"}});
  if (!proceed) return std::nullopt;
  if (given.x.empty() != given.w.empty()) throw std::invalid_argument("--x and --w go together");
  return given;
}

struct inputs {
  weft::tensor<float, 3> x, w;
  weft::tensor<float, 1> gamma, beta;
  weft::tensor<double, 1> lengths;
};

/// An axis of the result, counted from the front. The ops reject those out of range.
inline std::size_t axis_index(int axis) { return static_cast<std::size_t>((axis % 3 + 3) % 3); }

/// Where the samples lie, for a mask on this axis.
inline std::size_t sample_axis(int mask_axis) { return axis_index(mask_axis) == 0 ? 1 : 0; }

inline weft::tensor<float, 3> load_weights(const std::string& path) {
  const weft::any_tensor w = weft::load_npy(path).converted(weft::dtype::float32);
  if (w.rank() == 3) return w.as<float, 3>();
  if (w.rank() == 2) return weft::reshape(w.as<float, 2>(), {1, w.shape()[0], w.shape()[1]});
  throw std::invalid_argument(path + ": has rank " + std::to_string(w.rank()) + ", not 2 or 3");
}

inline inputs read_inputs(const settings& given) {
  inputs in;
  const bool built_in = given.x.empty();
  if (built_in) {
    in.x = given.product.transpose_a ? generated({32, 256, 128}) : generated({32, 128, 256});
    in.w = generated({1, 256, 256});
  } else {
    in.x = weft::load_npy<float, 3>(given.x);
    in.w = load_weights(given.w);
  }

  const auto shape = weft::gemm2(in.x, in.w, given.product).shape();
  const index_t channels = shape[axis_index(given.norm.axis)];
  const index_t steps = shape[axis_index(given.mask.axis)];
  const double spread = built_in ? 0.5 : 0;
  in.gamma = given.gamma.empty() ? generated({channels}, 1 - spread, 1 + spread)
                                 : weft::load_npy<float, 1>(given.gamma);
  in.beta = given.beta.empty() ? generated({channels}, -spread, spread)
                               : weft::load_npy<float, 1>(given.beta);
  if (given.lengths.empty()) {
    in.lengths = weft::tensor<double, 1>({shape[sample_axis(given.mask.axis)]});
    for (index_t b = 0; b < in.lengths.size(); ++b) {
      // Generated lengths are scattered, and leave about half the positions as padding.
      in.lengths(b) = static_cast<double>(built_in ? 1 + (37 * b + steps / 2) % steps : steps);
    }
  } else {
    in.lengths = weft::load_npy<double, 1>(given.lengths);
  }
  return in;
}

}  // namespace example
