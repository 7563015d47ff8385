// Lends weft's side of the gradient workloads to compare.py, so that PyTorch can take turns with
// it.
#include "harness/suite.hpp"
#include "problems/gradients.hpp"
#include "workloads.hpp"

#include <weft/io.hpp>
#include <weft/tensor/view.hpp>

#include <iostream>

namespace bench {
namespace {

std::unique_ptr<problem> data;
job solver;

void prepare(std::string_view name, int threads) {
  if (workloads().empty()) add_workloads();
  const auto task = std::ranges::find(workloads(), name, &workload::name);
  if (task == workloads().end()) throw std::invalid_argument("no such workload");
  solver = {};
  data = task->make();
  for (const contender& player : contenders()) {
    if (player.kind == task->kind && player.name == "weft") solver = player.prepare(*data, threads);
  }
  data->check(solver.run);
}

void save(const backward_problem& p, const char* path) {
  weft::registers arrays;
  std::map<std::string, std::string> shapes{{"groups", std::to_string(p.groups)}};
  const auto add = [&](const std::string& name, const auto& values, const extents& shape) {
    arrays = arrays.with(name, weft::view(values.data(), {values.size()}));
    for (const index_t extent : shape) shapes[name] += std::to_string(extent) + ' ';
  };
  add("y", p.y, p.shape);
  add("dy", p.dy, p.shape);
  if (p.mask) add("lengths", p.mask->lengths, {p.mask->batch()});
  for (std::size_t i = 0; i < p.operands.size(); ++i) {
    add("operand" + std::to_string(i), p.operands[i].value, p.operands[i].shape);
    add("gradient" + std::to_string(i), p.operands[i].gradient, p.operands[i].shape);
  }
  weft::save_safetensors(path, arrays, shapes);
}

}  // namespace
}  // namespace bench

/// Plans a workload and checks its answer, then saves its data and results, with their shapes.
extern "C" bool weft_prepare(const char* workload, int threads, const char* path) {
  try {
    bench::prepare(workload, threads);
    bench::save(dynamic_cast<const bench::backward_problem&>(*bench::data), path);
    return true;
  } catch (const std::exception& error) {
    std::cerr << workload << ": " << error.what() << '\n';
    return false;
  }
}

extern "C" void weft_run() { bench::solver.run(); }
