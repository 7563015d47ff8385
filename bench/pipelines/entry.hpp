// Entering weft in the suite. Each family of pipelines has a file, so that rebuilds are short.
#pragma once

#include "harness/suite.hpp"

#include <weft/weft.hpp>

namespace bench {

/// Enters "weft", and "weft_unfused" with `fuse = false`. Define one at namespace scope.
template <class Problem>
struct weft_entry {
  explicit weft_entry(job (*prepare)(Problem&, const weft::options&)) {
    for (const bool fuse : {true, false}) {
      entry<Problem>(fuse ? "weft" : "weft_unfused", [=](Problem& p, int threads) {
        return prepare(p, {.threads = threads, .fuse = fuse});
      });
    }
  }
};

/// A job that runs the plan, with the work that `explain` reports for it.
inline job planned(weft::plan prepared) {
  const auto plan = std::make_shared<weft::plan>(std::move(prepared));
  const auto facts = weft::explain(*plan);
  return {[plan] { plan->run(); },
          std::string(facts.instruction_set),
          {static_cast<double>(facts.flops), static_cast<double>(facts.bytes_moved),
           static_cast<double>(facts.scratch_bytes)}};
}

/// A buffer as a tensor of rank 1.
template <class Buffer>
auto flat(Buffer& values) {
  return weft::view(values.data(), {values.size()});
}

/// A matrix, or a batch of them, stored with its last two axes exchanged if `transposed`.
template <class T, class... Batch>
auto stored(const T* data, bool transposed, index_t rows, index_t columns, Batch... batch) {
  if (transposed) std::swap(rows, columns);
  return weft::view(data, {batch..., rows, columns});
}

}  // namespace bench
