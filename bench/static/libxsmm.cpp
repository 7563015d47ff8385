// The batches of products in LIBXSMM, which generates a column-major kernel for their size.
#include <libxsmm.h>

#include <stdexcept>

#include "static/workloads.hpp"

namespace tiny {
namespace {

struct generated {
  template <int S>
  static void products(const operands& p) {
    constexpr float alpha = 1, beta = 0;
    static const auto multiply =
        libxsmm_smmdispatch(S, S, S, nullptr, nullptr, nullptr, &alpha, &beta, nullptr, nullptr);
    if (multiply == nullptr) throw std::runtime_error("LIBXSMM has no kernel for this CPU");
    for (long at = 0; at < p.items * S * S; at += S * S)
      multiply(p.in[1] + at, p.in[0] + at, p.out + at);
  }
};

}  // namespace

std::vector<entry> with_libxsmm() { return entries<generated>(); }

}  // namespace tiny
