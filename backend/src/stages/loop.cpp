// Runs a generated elementwise loop on each tile.
#include "stages/loop.hpp"

#include "kernels/loop_driver.hpp"

namespace weft::detail {
namespace {

class loop_stage final : public stage {
 public:
  loop_stage(std::pmr::memory_resource* arena, target_id target, const loop_body& body,
             const dims& shape, std::size_t input_count)
      : stage(arena, body.name, shape),
        uniform(input_count, false, arena),
        kernel_(body.kernel),
        copy_(block_copier_for(target)) {
    kind = role::elementwise;
    scalar = body.scalar;
    flops_per_index = body.operations;
    cycles_per_index = cycles_per_element(body);

    const auto operands = static_cast<index_t>(input_count) + 1;
    workspace_bytes = loop_workspace_bytes(operands) + operands * index_t{sizeof(loop_operand)};
    inputs.reserve(input_count);
    identify(kernel_.run);
  }

  void run(const task& work) const override {
    const std::size_t count = inputs.size() + 1;
    auto* operands = reinterpret_cast<loop_operand*>(
        work.workspace + loop_workspace_bytes(static_cast<index_t>(count)));
    operands[0] = {work.address(output), &output.strides, output.element_bytes};
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const port& input = inputs[k];
      operands[k + 1] = {work.address(input), &input.strides, input.element_bytes, uniform[k]};
    }
    drive_loop(kernel_, copy_, work.extent, {operands, count}, work.workspace);
  }

  std::pmr::vector<bool> uniform;

 private:
  loop_kernel kernel_;
  block_copier copy_;
};

}  // namespace

stage& make_loop_stage(graph& stages, const loop_body& body, const dims& shape) {
  return stages.make<loop_stage>(stages.target, body, shape, 1U);
}

operand add_loop(graph& stages, const loop_body& body, shape_span shape,
                 std::span<const operand> inputs) {
  auto& loop = stages.make<loop_stage>(stages.target, body, shape, inputs.size());
  for (const operand& input : inputs) {
    loop.uniform[loop.inputs.size()] = input.rank() == 0;
    loop.inputs.emplace_back(broadcast(input, shape));
  }
  return stages.add(loop, body.result, shape);
}

}  // namespace weft::detail
