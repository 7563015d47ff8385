// Lets a small `eval` that a thread repeats take the plan of the last time, on other memory too.
#pragma once

#include <weft/backend/abi/loop.hpp>
#include <weft/backend/abi/plan.hpp>

#include <atomic>

namespace weft::detail {

/// The most leaves and nodes of an evaluation whose plan is kept.
inline constexpr int most_signed_parts = 48;

/// All that decides the graph of an evaluation.
struct signature {
  /// One for each type of evaluation, and 0 until the library has numbered it. Its address would
  /// not do, since a library that is unloaded leaves that to the next.
  std::atomic<std::uint64_t>& type;
  std::span<const std::uint64_t>
      words;  ///< Numbers and parameters: at most `max_rank` for each part
  std::span<const direct_operand> leaves;
};

/// `run_once`, unless this thread has kept a plan with that signature.
void run_again(const options& settings, const signature& signed_as, graph_source source);

}  // namespace weft::detail
