// Feeds a generated loop from memory of any layout.
//
// Loops take only long contiguous rows, which keeps them quick to compile. Everything else (short
// rows, transposes, odd strides, tails written in place) passes through small buffers here.
#pragma once

#include "kernels/caller.hpp"
#include "kernels/lookahead.hpp"

#include <weft/backend/abi/operand.hpp>

namespace weft::detail {

struct loop_operand {
  std::byte* data;
  const dims* strides;
  index_t element_bytes;
  input_kind kind = input_kind::streamed;

  // The driver's own notes.
  block rows = {};
  const std::byte* buffered_from = nullptr;
};

/// A rough cost, which decides when threads pay.
inline double cycles_per_element(const loop_body& body) {
  return 0.2 + body.kernel.cost / static_cast<double>(body.kernel.lanes);
}

/// One operand's buffer. Several fit L1 together.
inline constexpr index_t loop_buffer_bytes = 4096;

/// The workspace that `drive_loop` needs for this many operands, the output included.
constexpr index_t loop_workspace_bytes(index_t operands) {
  return operands * (loop_buffer_bytes + index_t{sizeof(loop_input)});
}

/// Runs `kernel` over a box that is not empty. The first operand is the output, and may equal an
/// input.
void drive_loop(const loop_kernel& kernel, const caller& call, const dims& extent,
                std::span<loop_operand> operands, std::byte* workspace, lookahead* ahead = nullptr);

}  // namespace weft::detail
