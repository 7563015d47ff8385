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

/// The best rates of multiply-adds and of memory traffic that short trials reach.
roofline measure_roofline(int threads);

}  // namespace bench
