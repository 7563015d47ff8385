// The pipeline's settings, and its operands: read from files, or generated.
#pragma once

#include <weft/io.hpp>
#include <weft/weft.hpp>

#include "support/checks.hpp"

namespace example {

struct settings {
  std::string archive, x, w, gamma, beta, lengths, out;
  weft::gemm2_params product;
  weft::group_norm_params norm{.num_groups = 8, .axis = -1, .batch_axes = 2};
  weft::sequence_mask_params mask{.axis = 1};
  int threads = 0;
  int repeats = 11;
};

struct inputs {
  weft::tensor<float, 3> x, w;
  weft::tensor<float, 1> gamma, beta;
  weft::tensor<double, 1> lengths;
};

/// An axis of the result, counted from the front. The ops reject those out of range.
inline std::size_t axis_index(int axis) { return static_cast<std::size_t>((axis % 3 + 3) % 3); }

/// Where the samples lie, for a mask on this axis.
inline std::size_t sample_axis(int mask_axis) { return axis_index(mask_axis) == 0 ? 1 : 0; }

/// Finds each operand in its own .npy file, or else in the archive.
class operand_files {
 public:
  explicit operand_files(const std::string& archive)
      : unused_(archive.empty() ? weft::registers() : weft::load_npz(archive)) {}

  bool has(const std::string& name, const std::string& path) const {
    return !path.empty() || unused_.contains(name) ||
           std::ranges::count(unused_.unreadable(), name) > 0;
  }

  weft::any_tensor take(const std::string& name, const std::string& path) {
    if (!path.empty()) return weft::load_npy(path);
    const weft::any_tensor values = unused_.at(name);
    unused_ = unused_.without(name);
    return values;
  }

  template <class T, std::size_t Rank>
  weft::tensor<T, Rank> take(const std::string& name, const std::string& path) {
    if (!path.empty()) return weft::load_npy<T, Rank>(path);
    return weft::registers{{name, take(name, path)}}.get_converted<T, Rank>(name);
  }

  /// A misspelt name would otherwise mean the default, in silence.
  void report_unused() const {
    if (!unused_.empty()) std::cerr << "note: these entries are not used:\n" << unused_;
  }

 private:
  weft::registers unused_;
};

inline weft::tensor<float, 3> with_batch_axis(const weft::any_tensor& weights) {
  const weft::any_tensor w = weights.converted(weft::dtype::float32);
  if (w.rank() == 3) return w.as<float, 3>();
  if (w.rank() == 2) return weft::reshape(w.as<float, 2>(), {1, w.shape()[0], w.shape()[1]});
  throw std::invalid_argument("w has rank " + std::to_string(w.rank()) + ", not 2 or 3");
}

inline inputs read_inputs(const settings& given) {
  if (given.archive.empty() && given.x.empty() != given.w.empty()) {
    throw std::invalid_argument("--x and --w go together");
  }
  operand_files files(given.archive);
  inputs in;
  const bool built_in = given.archive.empty() && given.x.empty();
  if (built_in) {
    in.x = given.product.transpose_a ? generated({32, 256, 128}) : generated({32, 128, 256});
    in.w = generated({1, 256, 256});
  } else {
    in.x = files.take<float, 3>("x", given.x);
    in.w = with_batch_axis(files.take("w", given.w));
  }

  const auto shape = weft::gemm2(in.x, in.w, given.product).shape();
  const index_t channels = shape[axis_index(given.norm.axis)];
  const index_t steps = shape[axis_index(given.mask.axis)];
  const double spread = built_in ? 0.5 : 0;
  in.gamma = files.has("gamma", given.gamma) ? files.take<float, 1>("gamma", given.gamma)
                                             : generated({channels}, 1 - spread, 1 + spread);
  in.beta = files.has("beta", given.beta) ? files.take<float, 1>("beta", given.beta)
                                          : generated({channels}, -spread, spread);
  if (files.has("lengths", given.lengths)) {
    in.lengths = files.take<double, 1>("lengths", given.lengths);
  } else {
    in.lengths = weft::tensor<double, 1>({shape[sample_axis(given.mask.axis)]});
    for (index_t b = 0; b < in.lengths.size(); ++b) {
      // Generated lengths are scattered, and leave about half the positions as padding.
      in.lengths(b) = static_cast<double>(built_in ? 1 + (37 * b + steps / 2) % steps : steps);
    }
  }
  files.report_unused();
  return in;
}

}  // namespace example
