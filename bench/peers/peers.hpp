// What the program asks of the peers' library, which is built for this machine's CPU.
#pragma once

#include "harness/roofline.hpp"

#include <string>

namespace bench {

std::string onednn_version();
std::string openblas_version();
std::string eigen_version();

/// A value for OPENBLAS_CORETYPE if OpenBLAS chose a kernel too old for this CPU, or else null.
const char* better_openblas_kernel();

/// The best rate of multiply-adds in float, in FLOP/s, that short trials reach.
double peak_flops(int threads);

/// A `roofline`.
double least_seconds(const cost& work, int element_bytes, const std::vector<memory_span>& memory,
                     int threads);

}  // namespace bench
