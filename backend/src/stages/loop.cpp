// Runs a generated elementwise loop on each tile.
#include "stages/loop.hpp"

namespace weft::detail {
namespace {

// Few enough elements for the CPU to overlap one loop's wait for memory with the next loop's work.
constexpr index_t strip_elements = 256;

/// One loop's part in `run_in_turns`: its tile, as rows of one strip each.
struct turn {
  loop_function kernel;
  loop_call strips;
};

}  // namespace

loop_stage::loop_stage(std::pmr::memory_resource* arena, const loop_body& body, const dims& shape,
                       std::span<const operand> operands)
    : stage(arena, body.name, shape), input_kinds(arena), kernel_(body.kernel), team_(arena) {
  kind = role::elementwise;
  scalar = body.scalar;
  can_fetch = kernel_.cost >= least_fetching_cost;
  flops_per_index = body.operations;
  cycles_per_index = cycles_per_element(body);
  identify(kernel_.run);

  inputs.reserve(operands.size());
  input_kinds.reserve(operands.size());
  for (const operand& input : operands) {
    input_kinds.push_back(input.kind);
    // Axes of extent 1 already map nowhere, so broadcasting only adds the missing ones.
    per_axis<axis_map>& map = inputs.emplace_back(input).map;
    while (map.rank() < shape.rank()) map.insert(0, {});
  }
  workspace_bytes =
      driver_bytes() + (std::ssize(inputs) + 1) * index_t{sizeof(loop_operand) + sizeof(dims)};
}

index_t loop_stage::driver_bytes() const { return loop_workspace_bytes(std::ssize(inputs) + 1); }

std::span<loop_operand> loop_stage::operands_of(const task& work) const {
  auto* operands = reinterpret_cast<loop_operand*>(work.workspace + driver_bytes());
  operands[0] = {work.address(output), &output.strides, output.element_bytes};
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const port& input = inputs[k];
    operands[k + 1] = {work.address(input), &input.strides, input.element_bytes, input_kinds[k]};
  }
  return {operands, inputs.size() + 1};
}

void loop_stage::run(const task& work) const {
  if (follows_ && !work.alone) return;
  if (!team_.empty() && !work.alone) return run_in_turns(work);
  if (group_width_ > 1) return run_by_groups(work);
  drive_loop(kernel_, work.call, work.extent, operands_of(work), work.workspace, work.ahead);
}

void loop_stage::read_by_groups(port& input, index_t width) {
  input.map.back().divisor = granule.back() = group_width_ = width;
}

/// Splits the last axis in two, so that each group is a row.
void loop_stage::run_by_groups(const task& work) const {
  const int last = domain.rank() - 1;
  const index_t width = group_width_;
  dims extent = work.extent;
  extent[last] /= width;
  extent.push_back(width);

  const std::span<loop_operand> operands = operands_of(work);
  auto* strides = reinterpret_cast<dims*>(operands.data() + operands.size());
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const port& through = k == 0 ? output : inputs[k - 1];
    const bool per_group = through.map[last].divisor > 1;
    dims& split = strides[k] = through.strides;
    split.push_back(per_group ? 0 : split[last]);
    if (!per_group) split[last] *= width;
    operands[k].strides = &split;
  }
  drive_loop(kernel_, work.call, extent, operands, work.workspace, work.ahead);
}

void loop_stage::lead(loop_stage& follower) {
  if (team_.empty()) team_.push_back(this);
  team_.push_back(&follower);
  follower.follows_ = true;
  std::size_t bytes = 0;
  for (const loop_stage* each : team_)
    bytes += sizeof(turn) + each->inputs.size() * sizeof(loop_input);
  workspace_bytes = std::max(workspace_bytes, static_cast<index_t>(bytes));
}

void loop_stage::run_in_turns(const task& work) const {
  const index_t strips = volume(work.extent) / strip_elements;
  work.call([=, this] { run_strips(work, strips); });

  dims rest(domain.rank(), 1);
  rest.back() = volume(work.extent) % strip_elements;
  if (rest.back() == 0) return;
  for (const loop_stage* each : team_) {
    const std::span<loop_operand> operands = each->operands_of(work);
    for (loop_operand& moved : operands)
      moved.data += strips * strip_elements * moved.strides->back();
    drive_loop(each->kernel_, work.call, rest, operands, work.workspace);
  }
}

void loop_stage::run_strips(const task& work, index_t count) const {
  const std::span turns(reinterpret_cast<turn*>(work.workspace), team_.size());
  auto* next_input = reinterpret_cast<loop_input*>(turns.data() + turns.size());
  for (std::size_t k = 0; k < team_.size(); ++k) {
    const loop_stage& each = *team_[k];
    turns[k] = {each.kernel_.run,
                {0, strip_elements, work.address(each.output),
                 strip_elements * each.output.element_bytes, next_input}};
    for (const port& input : each.inputs) {
      const index_t stride = input.strides.back();
      *next_input++ = {work.address(input), strip_elements * stride, stride};
    }
  }
  for (index_t strip = 0; strip < count; ++strip) {
    for (auto& [kernel, strips] : turns) {
      strips.first_row = strips.rows++;
      kernel(strips);
    }
  }
}

operand add_loop(graph& stages, const loop_body& body, shape_span shape,
                 std::span<const operand> inputs) {
  return stages.add(stages.make<loop_stage>(body, shape, inputs), body.result, shape);
}

}  // namespace weft::detail
