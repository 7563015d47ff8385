// Runs wrapped pipelines and chains of register ops.
#include <weft/eval/register_ops.hpp>

namespace weft {
namespace {

struct chained_ops {
  std::vector<any_op> ops;

  result<registers> apply(const registers& inputs) const {
    result<registers> state = inputs;
    for (auto op = ops.begin(); state && op != ops.end(); ++op) state = op->apply(*state);
    return state;
  }
};

}  // namespace

result<registers> detail::pipeline_op::apply(const registers& inputs) const {
  for (const std::string& name : outputs) {
    if (inputs.contains(name) || std::ranges::count(outputs, name) > 1) {
      return error(text("register ", in_quotes(name), ": is taken, so it cannot be an output"));
    }
  }
  try {
    const std::vector<any_tensor> values = compute(inputs);
    registers next = inputs;
    for (std::size_t i = 0; i < outputs.size(); ++i) next = next.with(outputs[i], values[i]);
    return next;
  } catch (const error& failure) {
    return failure;
  }
}

any_op chain(std::vector<any_op> ops) { return chained_ops{std::move(ops)}; }

}  // namespace weft
