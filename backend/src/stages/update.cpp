// The stage that writes a slice at a position that each run reads.
#include "stages/update.hpp"

#include "stages/check.hpp"
#include "stages/copy.hpp"

namespace weft::detail {
namespace {

/// Its domain is the whole tensor. A third input, if there is one, gives the rest of it.
class update_stage final : public stage {
 public:
  update_stage(std::pmr::memory_resource* arena, std::string_view title, const dims& shape,
               const placed_values& slice)
      : stage(arena, title, shape), axis_(slice.axis), count_(slice.values.shape[axis_]) {
    inputs.reserve(3);
    inputs.emplace_back(slice.values).opaque_axes = 1U << axis_;
    inputs.emplace_back(broadcast(slice.start, domain));
    outputs.emplace_back().map = identity_map(domain);
    outputs[0].most_touched = volume(slice.values.shape);
    cost.cycles *= static_cast<double>(count_ + 1) / static_cast<double>(domain[axis_] + 1);
  }

  bool equals(const stage& other) const override {
    const auto& twin = static_cast<const update_stage&>(other);
    return twin.axis_ == axis_ && twin.count_ == count_;
  }

  void run(const task& work) const override {
    const dims &to = work.strides(outputs[0]), &from = work.strides(inputs[0]);
    const index_t size = outputs[0].element_bytes;
    std::byte* const whole = work.address(outputs[0]);
    if (inputs.size() > 2 && work.address(inputs[2]) != whole)
      work.call.copy_box(work.extent, whole, to, work.address(inputs[2]), work.strides(inputs[2]),
                         size);

    const index_t start =
        *reinterpret_cast<const index_t*>(work.address(inputs[1])) - work.first[axis_];
    const index_t first = std::max<index_t>(start, 0);
    dims box = work.extent;
    box[axis_] = std::min(start + count_, box[axis_]) - first;
    if (box[axis_] <= 0) return;
    work.call.copy_box(box, whole + first * to[axis_], to,
                       work.address(inputs[0]) + (first - start) * from[axis_], from, size);
  }

 private:
  int axis_;
  index_t count_;
};

}  // namespace

placed_values place_in(builder& into, std::string_view who, const operand& whole, int axis,
                       const operand& position, const operand& values) {
  const operand start =
      add_position_check(into, who, position, values.shape[axis], whole.shape[axis]);
  // Values that lie in the tensor itself must be read before their place is written.
  const bool needs_copy = values.type != whole.type || into[values.value].from == origin::input;
  if (!needs_copy) return {values, start, axis};
  return {into.add(make_copy(into, "cast", values, whole.type), whole.type, values.shape), start,
          axis};
}

stage& make_update(builder& into, std::string_view name, const dims& shape,
                   const placed_values& slice) {
  return into.make<update_stage>(name, shape, slice);
}

operand add_update_at(builder& into, const operand& x, int axis, const operand& position,
                      const operand& values) {
  stage& added = make_update(into, "update_at", x.shape,
                             place_in(into, "update_at", x, axis, position, values));
  const operand whole = into.whole(x.value);
  added.inputs.emplace_back(x).is_updated =
      x.shape == whole.shape && x.map == whole.map && x.offset == whole.offset;
  if (!added.inputs[2].is_updated) added.outputs[0].most_touched = 0;
  added.inputs[2].most_touched = added.outputs[0].most_touched;
  return into.add(added, x.type, x.shape);
}

}  // namespace weft::detail
