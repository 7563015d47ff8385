// Hand-written loops for whatever follows a library's matrix product.
#pragma once

#include "harness/suite.hpp"
#include "problems/attention.hpp"
#include "problems/gradients.hpp"
#include "problems/group_norm.hpp"

namespace bench::loops {

/// The norm, its activation and its mask. Padding is filled, not normalised.
job normalize(norm_problem& p, int threads);

/// The same for a norm of each row. `source` finds a live row; the rest of its sequence follows it.
job normalize_rows(norm_problem& p, int threads, std::function<const float*(index_t row)> source);

/// Normalizes the product `h` into the result, then replaces `h` with the gradient by it.
job normalize_both_ways(token_norm_backward& p, float* h, int threads);

/// The mask alone.
job zero_padding(norm_problem& p, int threads);

using multiplier = std::function<job(const product<float>&, int threads)>;

/// The convolution, as unfolding and a product.
job convolve(conv_norm_gelu& p, int threads, const multiplier& multiply);

/// Gathers the live rows, multiplies them all at once, and scatters them as it normalizes.
job on_live_rows(token_norm& p, int threads, const multiplier& multiply);

/// Inference batch norm as `x * factor + offset`.
struct folded_norm {
  explicit folded_norm(const resnet_tail& p);
  buffer<float> factor, offset;
};

/// Batch norm, residual and relu, in place.
job finish_tail(resnet_tail& p, int threads);

/// Turns one head's scores into weights, in place, with zeros for the padded keys.
void softmax(const attention& p, index_t head, float* scores);

}  // namespace bench::loops
