// Questions about a graph, and its printed form.
#include "ir/graph.hpp"

#include <ostream>

namespace weft::detail {
namespace {

/// Such as `%3[0, i0, i2 / 32]`, where `i2` is the index on axis 2 of the stage's domain.
std::string spelled(const port& through) {
  std::string indices;
  for (int axis = 0; axis < through.offset.rank(); ++axis) {
    std::string sum = through.offset[axis] == 0 ? "" : text(through.offset[axis]);
    for (int from = 0; from < through.map.rank(); ++from) {
      const auto [to, step, divisor] = through.map[from];
      if (to != axis) continue;
      sum += text(sum.empty() ? "i" : " + i", from, divisor == 1 ? "" : text(" / ", divisor),
                  step == 1 ? "" : text(" * ", step));
    }
    indices += text(axis == 0 ? "" : ", ", sum.empty() ? "0" : sum);
  }
  return text("%", through.value, "[", indices, "]");
}

}  // namespace

per_axis<axis_map> identity_map(const dims& shape) {
  per_axis<axis_map> map(shape.rank(), {});
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1) map[axis] = {.axis = axis, .step = 1};
  }
  return map;
}

bool graph::is_identity(const stage& owner, const port& through) const {
  const dims& shape = (*this)[through.value].memory.shape;
  return shape == owner.domain && through.map == identity_map(shape) &&
         through.offset == dims(shape.rank(), 0);
}

std::ostream& operator<<(std::ostream& stream, const graph& shown) {
  for (const stage* each : shown.stages) {
    stream << text(each->name, " over ", each->domain, "\n  writes");
    for (const port& output : each->outputs) stream << ' ' << spelled(output);
    stream << "\n  reads";
    for (const port& input : each->inputs) stream << ' ' << spelled(input);
    stream << '\n';
  }
  return stream;
}

}  // namespace weft::detail
