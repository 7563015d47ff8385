// Runs one small elementwise loop with no graph, where scheduling would take longer than the work.
#include "kernels/loop_driver.hpp"
#include "support/overlap.hpp"
#include "support/threads.hpp"

#include <cstring>

namespace weft::detail {
namespace {

constexpr std::size_t most_operands = max_direct_inputs + 1;

/// Whether the operand is `count` elements in row-major order.
bool is_dense(const direct_operand& x, index_t count) {
  index_t inner = 1;
  for (std::size_t axis = x.shape.size(); axis-- > 0; inner *= x.shape[axis]) {
    if (x.shape[axis] != 1 && x.strides[axis] != inner) return false;
  }
  return inner == count;
}

address_range reach_of(const direct_operand& x) {
  return range_of(x.data, x.shape, x.strides, x.element_bytes, x.element_bytes);
}

std::byte* bytes_of(const direct_operand& x) {
  return static_cast<std::byte*>(const_cast<void*>(x.data));
}

void drive(target_id target, const loop_kernel& kernel, std::span<const direct_operand> operands) {
  const int rank = static_cast<int>(operands[0].shape.size());
  std::array<dims, most_operands> strides;
  std::array<loop_operand, most_operands> driven{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const direct_operand& x = operands[k];
    strides[k] = dims(rank - static_cast<int>(x.shape.size()), 0);
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
      strides[k].push_back(x.shape[axis] == 1 ? 0 : x.strides[axis] * x.element_bytes);
    }
    driven[k] = {bytes_of(x), &strides[k], x.element_bytes, k > 0 && x.shape.empty()};
  }
  alignas(64) std::byte workspace[loop_driver::workspace_bytes(most_operands)];
  const caller call(target);
  loop_driver(kernel, call, std::span(driven).first(operands.size()), 1, workspace)
      .run(operands[0].shape);
}

}  // namespace

bool inputs_agree(std::span<const direct_operand> inputs, std::span<const int> sources) {
  return std::ranges::equal(inputs, sources, [&](const direct_operand& a, int source) {
    const direct_operand& b = inputs.begin()[source];
    return a.shape.empty()
               ? std::memcmp(a.data, b.data, static_cast<std::size_t>(a.element_bytes)) == 0
               : a.data == b.data && std::ranges::equal(a.shape, b.shape) &&
                     std::ranges::equal(a.strides, b.strides);
  });
}

bool run_directly(const options& settings, target_id target, const loop_kernel& kernel,
                  std::span<const direct_operand> operands) {
  const direct_operand& output = operands[0];
  const index_t count = volume(output.shape);
  const bool is_serial =
      settings.threads == 1 ||
      (settings.threads >= 0 &&
       static_cast<double>(count) * cycles_per_element(kernel) < 2 * cycles_worth_a_thread);
  if (!is_serial || settings.tile_bytes != 0 || settings.flush_denormals || count == 0 ||
      !is_dense(output, count)) {
    return false;
  }
  const address_range written = reach_of(output);
  loop_pointer pointers[most_operands];
  pointers[0] = {bytes_of(output), 0, output.element_bytes};
  bool is_one_row = count >= kernel.lanes;
  for (std::size_t k = 1; k < operands.size(); ++k) {
    const direct_operand& x = operands[k];
    const bool dense = is_dense(x, count);
    const bool coincides =
        dense && x.data == output.data && x.element_bytes == output.element_bytes;
    if (!coincides && written.meets(reach_of(x))) return false;
    is_one_row = is_one_row && (dense || x.shape.empty());
    pointers[k] = {bytes_of(x), 0, x.element_bytes};
  }
  if (is_one_row) {
    kernel.run({1, count, pointers});
  } else {
    drive(target, kernel, operands);
  }
  return true;
}

}  // namespace weft::detail
